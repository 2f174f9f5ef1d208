"""What would a change save? The run as a dependency graph, replayed. docs/whatif.md gives the method."""
