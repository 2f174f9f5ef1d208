"""Time gpuwhy beside its peers, on large captures made by repeating small ones.

python -m benchmarks.report SEED... [--kernels N...] [--repeats N] [--limit SECONDS] [--peers PYTHON]

A seed is a Nsight Systems export, an nvprof database or a PyTorch trace. PYTHON has nsys-ai,
holistictraceanalysis and AMD's TraceLens installed. nsys and nvprof are looked for as gpuwhy does.
"""

import argparse
import compileall
import json
import os
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

import gpuwhy
from benchmarks.measure import FailedError, Result, measure
from benchmarks.tiling import format_of, tile_kineto, tile_sqlite
from gpuwhy_agent import tools

_SUMMARIES = "cuda_api_sum,cuda_gpu_kern_sum,cuda_gpu_mem_time_sum,nvtx_sum"
_SCAN = {
    "sqlite": """
import sqlite3, sys
database = sqlite3.connect(sys.argv[1])
for (table,) in database.execute("SELECT name FROM sqlite_master WHERE sql LIKE '%TABLE% end %'").fetchall():
    if "end" in [column[1] for column in database.execute(f"PRAGMA table_info({table})")]:
        database.execute(f"SELECT max(end) FROM {table} NOT INDEXED").fetchone()
""",
    "text": """
import sys
with open(sys.argv[1], "rb") as file:
    while piece := file.read(1 << 20):
        piece.count(b"{")
""",
}
_HTA = """
import sys
from hta.trace_analysis import TraceAnalysis
analysis = TraceAnalysis(trace_dir=sys.argv[1])
analysis.get_temporal_breakdown(visualize=False)
analysis.get_gpu_kernel_breakdown(visualize=False)
analysis.get_idle_time_breakdown(visualize=False)
"""
_PASTE = "Speed: 9.0ms preprocess, 4.0ms inference, 1.0ms postprocess per image at shape (1, 3, 640, 640)\n"
_BOARD_LOG = "RAM 2100/7620MB (lfb 4x4MB) CPU [35%@1420,20%@1420] EMC_FREQ 12%@1600 GR3D_FREQ 60%@1109\n" * 20
_FIRST = "`gpuwhy report`, first"
ONCE_FROM_S = 40  # longer commands are not repeated
_OURS = [sys.executable, "-m", "gpuwhy"]

Command = tuple[str, list[str], dict[str, str]]


def commands(kind: str, capture: Path, peers: str | None) -> Iterator[Command]:
    """In order: the later commands of gpuwhy find what the first left in the cache."""
    path = str(capture)
    yield "A bare scan", [sys.executable, "-c", _SCAN["text" if kind == "kineto" else "sqlite"], path], {}
    yield _FIRST, [*_OURS, "report", path], {}
    yield "then the same again", [*_OURS, "report", path], {}
    yield "then `report --json`", [*_OURS, "report", path, "--json"], {}
    yield "then `report --window last`", [*_OURS, "report", path, "--window", "last"], {}
    yield "then `whatif --fix`", [*_OURS, "whatif", path, "--fix", "launch-bound"], {}
    if kind == "nsys" and (nsys := tools.find_nsys()):
        yield "`nsys stats`", [nsys[0], "stats", "--report", _SUMMARIES, path], {}
    if kind == "nsys" and peers:
        yield "`nsys-ai summary`", [str(Path(peers).with_name("nsys-ai")), "summary", path], {}
    if kind == "nvprof" and (nvprof := tools.find("nvprof")):
        yield "`nvprof -i`", [nvprof, "-i", path], {"LD_LIBRARY_PATH": str(Path(nvprof).parents[1] / "lib")}
    if kind == "kineto" and peers:
        yield "Holistic Trace Analysis", [peers, "-c", _HTA, str(capture.parent)], {}
        lens = str(Path(peers).with_name("TraceLens_generate_perf_report_pytorch"))
        tables = str(capture.with_name("tables"))
        yield "TraceLens", [lens, "--profile_json_path", path, "--output_csvs_dir", tables], {}


def one_round(todo: list[Command], capture: Path, watch_workers: bool = False) -> dict[str, Result | None]:
    results: dict[str, Result | None] = {}
    with tempfile.TemporaryDirectory() as cache:
        for name, command, env in todo:
            os.sync()  # so that no command pays for the writes of the one before
            try:
                results[name] = measure(command, {"GPUWHY_CACHE": cache} | env, watch_workers)
            except FailedError as error:
                results[name] = None
                print(f"{name}: {error}", file=sys.stderr)
    for left in set(capture.parent.iterdir()) - {capture}:  # the peers' caches
        shutil.rmtree(left) if left.is_dir() else left.unlink()
    return results


def column(seed: Path, kernels: int, options: argparse.Namespace, pace: dict[str, float]) -> dict[str, str]:
    """`pace` holds each command's seconds for a kernel at the size before, and is brought up to date."""
    kind = format_of(seed)
    with tempfile.TemporaryDirectory() as folder:
        capture = Path(
            folder, {"nsys": "tiled.sqlite", "nvprof": "tiled.nvvp", "kineto": "rank-0.json"}[kind]
        )
        (tile_kineto if kind == "kineto" else tile_sqlite)(seed, capture, kernels)
        every = list(commands(kind, capture, options.peers))
        todo = [each for each in every if pace.get(each[0], 0) * kernels <= options.limit]
        rounds = [first := one_round(todo, capture, watch_workers=True)]
        todo = [each for each in todo if (done := first[each[0]]) and done.seconds < ONCE_FROM_S]
        if _FIRST in (name for name, _, _ in todo):
            # In turns, so that a busy spell of the machine falls on all alike.
            rounds += [one_round(todo, capture) for _ in range(options.repeats - 1)]
        cells = {"File": f"{capture.stat().st_size / 1e9:.2f} GB"}
    for name, _, _ in every:
        cells[name] = "failed" if name in first else "not run"
        if results := sorted(filter(None, (each.get(name) for each in rounds))):
            result = Result(results[len(results) // 2].seconds, max(each.gigabytes for each in results))
            cells[name], pace[name] = str(result), result.seconds / kernels
    print(seed.name, kernels, cells, file=sys.stderr)
    return cells


def small() -> None:
    with tempfile.TemporaryDirectory() as folder:
        capture = f"{folder}/demo.sqlite"
        report = json.loads(subprocess.check_output([*_OURS, "demo", "--json", "--save", capture]))
        kernels = sum(row["count"] for row in report["kernels"])
        (paste := Path(folder, "paste.txt")).write_text(_PASTE, encoding="utf-8")
        (in_log := Path(folder, "log.txt")).write_text(f"{_PASTE}All done\n", encoding="utf-8")
        (board_log := Path(folder, "tegrastats.txt")).write_text(_BOARD_LOG, encoding="utf-8")
        for title, words in (
            ("`--help`", ["--help"]),
            ("A paste", ["report", str(paste)]),
            ("A paste with a line to quote", ["report", str(in_log)]),
            ("A paste of tegrastats", ["report", str(board_log)]),
            (f"A report on {kernels:,} kernels", ["report", capture]),
        ):
            print(
                f"{title}: {sorted(measure([*_OURS, *words], {'GPUWHY_CACHE_GB': '0'}) for _ in range(9))[4]}"
            )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("seeds", type=Path, nargs="+")
    parser.add_argument("--kernels", type=int, nargs="+", default=[100_000, 1_000_000, 10_000_000])
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--peers", metavar="PYTHON")
    parser.add_argument("--limit", type=float, default=600, help="skip a command likely to take more seconds")
    options = parser.parse_args()
    compileall.compile_dir(Path(gpuwhy.__file__).parents[1], quiet=2, maxlevels=4)  # as installing does
    small()
    for seed in options.seeds:
        pace: dict[str, float] = {}
        columns = [column(seed, kernels, options, pace) for kernels in options.kernels]
        print(f"\n| {seed.name} | {' | '.join(f'{n / 1e6:g} M kernels' for n in options.kernels)} |")
        print("| --- |" + " ---: |" * len(columns))
        for name in columns[0]:
            print(f"| {name} | {' | '.join(each[name] for each in columns)} |", flush=True)


if __name__ == "__main__":
    main()
