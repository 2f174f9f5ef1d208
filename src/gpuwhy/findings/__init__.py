"""Rules that diagnose a run, one in each module of `rules`, and the ranking of what they find."""
