"""Real programs, each with one planted bottleneck, its fix, and a decoy that gains nothing."""
