"""gpuwhy's own files: saved captures, and what the agent packs."""
