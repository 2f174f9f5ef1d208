"""Time a full report beside `nsys stats`, on one large capture made by repeating a small one.

python -m benchmarks.report SEED.sqlite [--kernels N] [--repeats N]
"""

import argparse
import os
import sqlite3
import statistics
import subprocess
import sys
import tempfile
import time
from contextlib import closing
from pathlib import Path

from benchmarks.tiling import tile_sqlite
from gpuwhy.readers.nsys_tool import find_nsys

_SUMMARIES = "cuda_api_sum,cuda_gpu_kern_sum,cuda_gpu_mem_time_sum,nvtx_sum"
_WITHOUT_FINDINGS = """
import sys, gpuwhy
from gpuwhy.analysis.report import build
print(gpuwhy.Report(build(gpuwhy.open(sys.argv[1])._run.everything, [])).to_json())
"""


def measure(command: list[str]) -> tuple[float, float]:
    """Seconds, and the peak memory in GB of the largest process."""
    with tempfile.TemporaryFile() as output:
        began = time.perf_counter()
        process = subprocess.Popen(command, stdout=output, stderr=output)
        _, status, usage = os.wait4(process.pid, 0)
        seconds = time.perf_counter() - began
        output.seek(0)
        said = output.read()
    if status or b"ERROR" in said or b"SKIPPED" in said:
        sys.exit(f"{command[0]} failed: {said[-500:].decode(errors='replace')}")
    return seconds, usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024) / 1e9


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "seed", type=Path, help="a Nsight Systems SQLite export with kernels, copies and NVTX ranges"
    )
    parser.add_argument("--kernels", type=int, default=1_000_000)
    parser.add_argument("--repeats", type=int, default=5)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        capture = Path(folder, "tiled.sqlite")
        tile_sqlite(options.seed, capture, options.kernels)
        with closing(sqlite3.connect(capture)) as database:
            tables = ("CUPTI_ACTIVITY_KIND_KERNEL", "CUPTI_ACTIVITY_KIND_RUNTIME", "NVTX_EVENTS")
            counts = [database.execute(f"SELECT count(*) FROM {table}").fetchone()[0] for table in tables]
        print(
            "{:,} kernels, {:,} calls, {:,} ranges,".format(*counts),
            f"{capture.stat().st_size / 1e6:.0f} MB\n",
        )
        commands = {
            "gpuwhy report --json": [sys.executable, "-m", "gpuwhy", "report", "--json", str(capture)],
            "the same without findings": [sys.executable, "-c", _WITHOUT_FINDINGS, str(capture)],
        }
        for nsys in find_nsys()[:1]:
            commands["nsys stats, four summaries"] = [
                str(nsys),
                "stats",
                "--report",
                _SUMMARIES,
                str(capture),
            ]
        # In turns, so that a busy spell of the machine falls on all alike.
        rounds = [[measure(command) for command in commands.values()] for _ in range(options.repeats)]
    print("| Command | Median time | Range | Peak memory |\n| --- | ---: | ---: | ---: |")
    for name, results in zip(commands, zip(*rounds, strict=True), strict=True):
        seconds, memory = zip(*results, strict=True)
        spread = f"{min(seconds):.1f} to {max(seconds):.1f} s"
        print(f"| {name} | {statistics.median(seconds):.1f} s | {spread} | {max(memory):.2f} GB |")


if __name__ == "__main__":
    main()
