"""The sections of each command's output, as Documents."""
