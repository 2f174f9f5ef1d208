"""A measure with its limit, as a user writes it. This imports nothing heavy."""

import argparse
import re

_TIME = {"ns": 1, "us": 1e3, "µs": 1e3, "ms": 1e6, "s": 1e9}
_SIZE = {"B": 1, "kB": 1e3, "KB": 1e3, "MB": 1e6, "GB": 1e9, "KiB": 2**10, "MiB": 2**20, "GiB": 2**30}
MEASURES: dict[str, dict[str, float]] = {
    **dict.fromkeys(("mean", "median", "p99", "max"), _TIME),
    "memory": _SIZE,
    "energy": {"mJ": 1e-3, "J": 1, "kJ": 1e3},
}


def budget(text: str) -> tuple[str, float]:
    found = re.fullmatch(r"\s*(\w+)\s*=\s*(\d{1,15}(?:\.\d+)?)\s*(\S*)\s*", text)
    if not found or found[1] not in MEASURES:
        raise argparse.ArgumentTypeError(
            f"{text!r} is not MEASURE=LIMIT, such as p99=33ms, for one of {', '.join(MEASURES)}"
        )
    if found[3] not in (units := MEASURES[found[1]]):
        raise argparse.ArgumentTypeError(f"{text!r} needs one of the units {', '.join(units)}")
    return found[1], float(found[2]) * units[found[3]]
