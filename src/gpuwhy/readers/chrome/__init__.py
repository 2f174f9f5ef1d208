"""Chrome's trace format: one decoder, and a reader for each tool that writes it."""
