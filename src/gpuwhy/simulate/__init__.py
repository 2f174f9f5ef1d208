"""A small model of CUDA's timing that writes captures, for the demo and the tests. They are marked as simulated."""
