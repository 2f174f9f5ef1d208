"""A long capture as a whole, from what was kept of its pieces."""
