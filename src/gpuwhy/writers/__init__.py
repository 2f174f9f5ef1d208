"""Our saved file, and exports for other tools."""
