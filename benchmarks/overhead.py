"""Time what recording adds to the examples' main(), in turns with a plain run.

python -m benchmarks.overhead [--repeats N]
"""

import argparse
import json
import re
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

from gpuwhy.readers.nsys.tool import find_nsys

EXAMPLES = Path(__file__).resolve().parents[1] / "examples"
_TIMED = (
    "import time, {0}; began = time.perf_counter(); {0}.main(); print('seconds', time.perf_counter() - began)"
)
_WORST_CASE = """\
def tiny(x):
    return x + 1
def main():
    for i in range(10_000_000):
        tiny(i)
"""


def seconds(module: str, folder: Path, options: list[str] | None, output: Path) -> tuple[float, float]:
    """The time of main(), and gpuwhy's own estimate of what its ranges cost."""
    command = [sys.executable, "-B", "-c", _TIMED.format(module)]
    if options is not None:
        command = [
            sys.executable,
            "-m",
            "gpuwhy",
            "run",
            "--json",
            "-o",
            str(output),
            *options,
            "--",
            *command,
        ]
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True, check=True)
    estimate = json.loads(done.stdout)["recording"]["overhead_ns"] / 1e9 if options else 0
    return float(re.findall(r"seconds ([\d.]+)", done.stdout + done.stderr)[0]), estimate


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--repeats", type=int, default=11)
    if (repeats := parser.parse_args().repeats) < 3:
        parser.error("quartiles need --repeats of 3 or more")
    nsys = ["--backend", "nsys"]
    pairs = {"host": (None, ["--backend", "host"])}
    pairs |= {"nsys": ([*nsys, "--no-instrument"], nsys)} if find_nsys() else {}
    print(
        "| Program | Back end | Without ranges | With | Change | Own estimate |\n| --- | --- |"
        + " ---: |" * 4
    )
    with tempfile.TemporaryDirectory() as scratch:
        Path(scratch, "tiny.py").write_text(_WORST_CASE)
        for module, folder in (
            ("fog", EXAMPLES),
            ("fog_fixed", EXAMPLES),
            ("train", EXAMPLES),
            ("tiny", Path(scratch)),
        ):
            for backend, sides in pairs.items():
                rounds = [
                    [seconds(module, folder, each, Path(scratch, "r.gpuwhy")) for each in sides]
                    for _ in range(repeats)
                ]
                before, after = ([time for time, _ in side] for side in zip(*rounds, strict=True))
                # Neighbouring runs share the machine's busy spells, so the change is taken within each round.
                changes = [with_ranges[0] / without[0] - 1 for without, with_ranges in rounds]
                low, middle, high = statistics.quantiles(changes, n=4)
                own = statistics.median(each[1][1] for each in rounds) / statistics.median(before)
                print(
                    f"| {module} | {backend} | {statistics.median(before):.2f} s | {statistics.median(after):.2f} s "
                    f"| {middle:+.0%} ({low:+.0%} to {high:+.0%}) | {own:.1%} |",
                    flush=True,
                )


if __name__ == "__main__":
    main()
