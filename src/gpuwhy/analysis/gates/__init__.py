"""Whether evidence can bear a gate, and what the gate then decides."""
