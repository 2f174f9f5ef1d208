"""A Document as terminal text, Markdown or HTML, and a table as CSV."""
