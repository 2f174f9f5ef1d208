"""Time what recording adds to the examples. A plain process and a recorded one take turns of a few frames.

python -m benchmarks.overhead [PROGRAM...] [--seconds N] [--pairs N] [--python PATH]
"""

import argparse
import os
import signal
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

from gpuwhy.readers.nsys.tool import find_nsys

EXAMPLES = Path(__file__).resolve().parents[1] / "examples"
_FRAME = "frame = next(m.foggy_frames(1))"
# By module: what prepares it, and one turn. Timers that ran out during a pause all fire as it ends, so turns are long.
TURNS = {
    "fog": (_FRAME, "m.process_frame(frame)"),
    "fog_fixed": (_FRAME, "for _ in range(8): m.process_frame(frame)"),
    "train": (
        "model = m.network(); sgd = m.torch.optim.SGD(model.parameters(), 0.01); "
        "batch = m.torch.randn(128, 3, 32, 32), m.torch.randint(10, (128,))",
        "for _ in range(6): m.train_step(model, sgd, *batch)",
    ),
    "video": ("m.FRAMES = 8", "m.main()"),
    "tiny": ("", "m.main()"),
}
_DRIVER = """\
import os, sys, time, {0} as m
{1}
print("turn", os.getpid(), flush=True)
for _ in sys.stdin:
    began = time.perf_counter()
    {2}
    print("turn", time.perf_counter() - began, flush=True)
"""
_WORST_CASE = """\
def tiny(x):
    return x + 1
def main():
    for i in range(200_000):
        tiny(i)
"""
_NSYS_FLAGS = [
    "--trace=cuda,nvtx,osrt",
    "--cpuctxsw=process-tree",
    "--force-overwrite=true",
]  # as `run` gives
WARMUP_TURNS = 4
# glibc adapts these limits to what was freed before, which changes the examples' page faults by a quarter.
STEADY = {"MALLOC_MMAP_THRESHOLD_": str(2**25), "MALLOC_TRIM_THRESHOLD_": str(2**30), "OMP_NUM_THREADS": "1"}


class Player:
    """It is stopped between its turns, so that its own threads take nothing from the other's."""

    def __init__(self, command: list[str], folder: Path) -> None:
        pipe = subprocess.PIPE
        self._process = subprocess.Popen(
            command, cwd=folder, stdin=pipe, stdout=pipe, stderr=subprocess.DEVNULL, text=True, bufsize=1
        )
        self._pid = int(self._answer())

    def _answer(self) -> float:
        assert self._process.stdout
        return float(next(line for line in self._process.stdout if line.startswith("turn ")).split()[1])

    def turn(self) -> float:
        os.kill(self._pid, signal.SIGCONT)
        print(file=self._process.stdin)
        seconds = self._answer()
        os.kill(self._pid, signal.SIGSTOP)
        return seconds

    def end(self) -> None:
        os.kill(self._pid, signal.SIGCONT)
        self._process.communicate()


def play(commands: tuple[list[str], list[str]], folder: Path, seconds: float) -> list[list[float]]:
    """The times of each pair of turns. Who goes first alternates."""
    players = [Player(each, folder) for each in commands]
    pairs: list[list[float]] = []
    deadline = time.monotonic() + seconds
    try:
        while time.monotonic() < deadline or len(pairs) < 4 * WARMUP_TURNS:
            order = -1 if len(pairs) % 2 else 1
            pairs.append([each.turn() for each in players[::order]][::order])
    finally:
        for each in players:
            each.end()
    return pairs[WARMUP_TURNS:]


def change(games: list[list[list[float]]]) -> str:
    """The mean over pairs of processes, with its 95% interval by the bootstrap.

    Two like processes can differ by 5% for as long as they live, so the turns of one pair count as one sample.
    """
    changes = [statistics.median(after / before - 1 for before, after in turns) for turns in games]
    resampled = np.random.default_rng(0).choice(changes, (2000, len(changes))).mean(axis=1)
    low, high = np.quantile(resampled, [0.025, 0.975])
    return f"{statistics.fmean(changes):+.1%} ({low:+.1%} to {high:+.1%})"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("programs", nargs="*", default=list(TURNS), help=f"of {', '.join(TURNS)}")
    parser.add_argument("--seconds", type=float, default=1.5, help="for each pair of processes")
    parser.add_argument("--pairs", type=int, default=12, help="of processes, for each cell")
    parser.add_argument("--python", default=sys.executable, help="that runs the programs")
    args = parser.parse_args()
    os.environ.update(STEADY)
    nsys = next(iter(find_nsys()), None)
    titles = ["Not recorded", "host", *(["nsys", "nsys, over nsys alone"] if nsys else [])]
    print(f"| Program | A turn | {' | '.join(titles)} |\n| --- |" + " ---: |" * (1 + len(titles)))
    with tempfile.TemporaryDirectory() as scratch:
        Path(scratch, "tiny.py").write_text(_WORST_CASE)
        for module in args.programs:
            prepare, turn = TURNS[module]
            plain = [args.python, "-B", "-c", _DRIVER.format(module, prepare, turn)]
            run = [sys.executable, "-m", "gpuwhy", "run", "-o", f"{scratch}/run.gpuwhy", "--backend"]
            folder = Path(scratch) if module == "tiny" else EXAMPLES
            sides = [(plain, plain), (plain, [*run, "host", "--", *plain])]
            if nsys:
                alone = [str(nsys), "profile", *_NSYS_FLAGS, "-o", f"{scratch}/alone", *plain]
                sides += [(each, [*run, "nsys", "--", *plain]) for each in (plain, alone)]
            cells = [[play(each, folder, args.seconds) for _ in range(args.pairs)] for each in sides]
            turn_ms = 1e3 * statistics.median(before for turns in cells[0] for before, _ in turns)
            print(f"| {module} | {turn_ms:.0f} ms | {' | '.join(map(change, cells))} |", flush=True)


if __name__ == "__main__":
    main()
