"""The lab's programs for a GPU. `record` needs only the standard library, and `score` needs no GPU."""
