"""Show results. Pages build a Document, which `terminal` or `markdown` prints. Nothing is decided here."""
