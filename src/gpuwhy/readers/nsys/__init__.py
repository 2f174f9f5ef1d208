"""Nsight Systems: its SQLite export, and its own formats through an installed nsys."""
