"""Traces on disk, and the cache of traces and finished results. The cache can be deleted at any time."""
