"""Exports for other tools: Perfetto's trace, and a table of events."""
