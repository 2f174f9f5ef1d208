"""Time a first report on a .nsys-rep beside nsys's own conversion of it.

python -m benchmarks.conversion [REPORT.nsys-rep...] [--ranges N]

One more report is recorded here, of a program that only opens and closes NVTX ranges. That needs g++.
"""

import argparse
import subprocess
import sys
import tempfile
from pathlib import Path

from benchmarks.measure import measure
from gpuwhy_agent import tools

REPEATS = 3
_PROGRAM = """
#include <cstdlib>
#include <nvtx3/nvToolsExt.h>

int main(int, char** arguments) {
    for (long left = std::atol(arguments[1]); left > 0; left -= 4) {
        nvtxRangePushA("frame");
        const char* steps[] = {"read", "infer", "draw"};
        for (const char* step : steps) {
            nvtxRangePushA(step);
            nvtxRangePop();
        }
        nvtxRangePop();
    }
}
"""


def recorded(nsys: str, ranges: int, folder: Path) -> Path:
    headers, program = Path(nsys).resolve().parent / "nvtx" / "include", folder / "ranges"
    compiler = ["g++", "-O2", "-x", "c++", "-", "-I", str(headers), "-o", str(program), "-ldl"]
    subprocess.run(compiler, input=_PROGRAM, text=True, check=True)
    profiler = [nsys, "profile", "-t", "nvtx", "--sample=none", "--cpuctxsw=none", "-o", str(program)]
    subprocess.run([*profiler, str(program), str(ranges)], check=True, stdout=subprocess.DEVNULL)
    return program.with_suffix(".nsys-rep")


def row(nsys: str, report: Path) -> str:
    theirs, ours = [], []
    for _ in range(REPEATS):
        with tempfile.TemporaryDirectory() as folder:
            theirs.append(
                measure([nsys, "export", "-t", "sqlite", "-o", f"{folder}/out.sqlite", str(report)])
            )
            ours.append(
                measure([sys.executable, "-m", "gpuwhy", "report", str(report)], {"GPUWHY_CACHE": folder})
            )
    export, first = (sorted(each)[REPEATS // 2].seconds for each in (theirs, ours))
    return f"| {report.name} | {export:.1f} s | {first:.1f} s | {first / export:.1f} |"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("reports", type=Path, nargs="*")
    parser.add_argument("--ranges", type=int, default=2_000_000)
    options = parser.parse_args()
    if not (found := tools.find_nsys()):
        sys.exit("No nsys was found. Install Nsight Systems, or set GPUWHY_NSYS.")
    print("| Report | `nsys export` | First `report` | Ratio |\n| --- | ---: | ---: | ---: |")
    with tempfile.TemporaryDirectory() as folder:
        for report in (*options.reports, recorded(found[0], options.ranges, Path(folder))):
            print(row(found[0], report), flush=True)


if __name__ == "__main__":
    main()
