"""Record each program, predict its fix and its decoy from that run alone, and run the changed programs.

python -m benchmarks.lab [PROGRAM...] [--backend host]
"""

import argparse
import statistics
import tempfile
from dataclasses import dataclass
from pathlib import Path

import gpuwhy
from benchmarks.lab import running
from benchmarks.lab.cases import CASES, Case

FIX, DECOY = 0, 1


@dataclass(frozen=True)
class Judged:
    blamed: str
    is_right: bool
    recorded_ns: int
    predicted_ns: list[int]  # with the fix, and with the decoy


def judge(case: Case, path: Path) -> Judged:
    capture = gpuwhy.open(path)
    report = capture.report().to_dict()
    finding = report["findings"][0]["id"] if report["findings"] else "nothing"
    name = report["bottleneck"]["name"]
    decoy = capture.whatif(**case.decoy)
    headroom_ns = max((stage["busy_ns"] for stage in report["stages"]), default=0)
    fixed_ns = capture.whatif(**case.fix).predicted_ns if case.fix else headroom_ns
    is_right = (finding, name) == (case.finding, case.stage)
    return Judged(f"{finding}: `{name}`", is_right, decoy.baseline_ns, [fixed_ns, decoy.predicted_ns])


@dataclass(frozen=True)
class Round:
    """A recording, and the changed programs as they ran just before it."""

    judged: Judged
    measured_ns: list[float]

    def miss(self, change: int) -> float:
        return self.judged.predicted_ns[change] / self.measured_ns[change] - 1

    def cell(self, change: int) -> str:
        ours, real = self.judged.predicted_ns[change], self.measured_ns[change]
        return f"{ours / 1e6:.1f}, {real / 1e6:.1f} ({self.miss(change):+.0%})"


def trial(case: Case, backends: list[str], rounds: int, folder: Path) -> dict[str, list[Round]]:
    found: dict[str, list[Round]] = {backend: [] for backend in backends}
    for _ in range(rounds if case.computes else 1):
        measured = running.measure(case.program, ["fix", "decoy"], folder)
        for backend in backends:
            found[backend].append(Round(judge(case, running.record(case.program, backend, folder)), measured))
    return found


def middle(rounds: list[Round], change: int) -> Round:
    return sorted(rounds, key=lambda each: each.miss(change))[len(rounds) // 2]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("programs", nargs="*", help="parts of their names; all by default")
    parser.add_argument("--backend", action="append", choices=["host", "nsys"], help="both by default")
    parser.add_argument("--rounds", type=int, default=5, help="of the programs that compute")
    args = parser.parse_args()
    backends = args.backend or ["host", "nsys"]
    verdicts, misses, single = [], [], []
    print(
        "| Program | Back end | Blames | Recorded | Fix: predicted, measured | Decoy: predicted, measured |"
    )
    print("| --- | --- | --- | ---: | ---: | ---: |")
    for case in (each for each in CASES if any(part in each.program for part in args.programs or [""])):
        with tempfile.TemporaryDirectory() as folder:
            by_backend = trial(case, backends, args.rounds, Path(folder))
        for backend, rounds in by_backend.items():
            fix, decoy = middle(rounds, FIX), middle(rounds, DECOY)
            verdicts += [each.judged.is_right for each in rounds]
            misses.append([abs(fix.miss(FIX)), abs(decoy.miss(DECOY))])
            single += [abs(each.miss(change)) for each in rounds for change in (FIX, DECOY)]
            wrong = [f"{each.judged.blamed} (wrong)" for each in rounds if not each.judged.is_right]
            blamed, recorded = wrong[0] if wrong else fix.judged.blamed, f"{fix.judged.recorded_ns / 1e6:.1f}"
            row = [case.program, backend, blamed, recorded, fix.cell(FIX), decoy.cell(DECOY)]
            print(f"| {' | '.join(row)} |", flush=True)
    print(f"\nThe first finding and its stage are right in {sum(verdicts)} of {len(verdicts)} recordings.")
    for change, each in zip(("fixes", "decoys"), zip(*misses, strict=True), strict=True):
        print(
            f"For the {change}, the median miss is {statistics.median(each):.1%}, and the largest {max(each):.1%}."
        )
    print(f"In any one round, the largest miss is {max(single):.1%}.")


if __name__ == "__main__":
    main()
