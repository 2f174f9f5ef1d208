"""One module for each capture format. `load.read` tells them apart and returns a Trace."""
