"""Words and pages. It chooses by type and by number, never by text, and is given no Trace."""
