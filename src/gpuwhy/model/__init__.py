"""The Trace, the Report's types and interval arithmetic. No I/O."""
