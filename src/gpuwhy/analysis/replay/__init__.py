"""The run as a dependency graph, replayed with changes. docs/whatif.md gives the method."""
