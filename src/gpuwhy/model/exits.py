"""What a recorded program's exit code says."""

INTERRUPTED = 130  # Ctrl-C, the usual way to end a program that loops for ever


def has_crashed(exit_code: int | None) -> bool:
    """A program that was left running has no exit code."""
    return exit_code not in (None, 0, INTERRUPTED)
