"""From events to files and lines."""
