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


def trial(
    case: Case, backends: list[str], rounds: int, folder: Path
) -> tuple[list[float], list[list[Judged]]]:
    """The fastest times of the changed programs, and each back end's recordings, the fastest first."""
    measured, judged = [], []
    for _ in range(rounds if case.computes else 1):
        measured.append(running.measure(case.program, ["fix", "decoy"], folder))
        judged.append([judge(case, running.record(case.program, each, folder)) for each in backends])
    fastest = [min(each) for each in zip(*measured, strict=True)]
    return fastest, [sorted(each, key=lambda one: one.recorded_ns) for each in zip(*judged, strict=True)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("programs", nargs="*", help="parts of their names; all by default")
    parser.add_argument("--backend", action="append", choices=["host", "nsys"], help="both by default")
    parser.add_argument("--rounds", type=int, default=5, help="of the programs that compute")
    args = parser.parse_args()
    backends = args.backend or ["host", "nsys"]
    verdicts, misses = [], []
    print(
        "| Program | Back end | Blames | Recorded | Fix: predicted, measured | Decoy: predicted, measured |"
    )
    print("| --- | --- | --- | ---: | ---: | ---: |")
    for case in (each for each in CASES if any(part in each.program for part in args.programs or [""])):
        with tempfile.TemporaryDirectory() as folder:
            measured, by_backend = trial(case, backends, args.rounds, Path(folder))
        for backend, recordings in zip(backends, by_backend, strict=True):
            best, is_right = recordings[0], all(each.is_right for each in recordings)
            pairs = list(zip(best.predicted_ns, measured, strict=True))
            verdicts.append(is_right)
            misses.append([abs(ours / real - 1) for ours, real in pairs])
            cells = [f"{ours / 1e6:.1f}, {real / 1e6:.1f} ({ours / real - 1:+.0%})" for ours, real in pairs]
            wrong = [f"{each.blamed} (wrong)" for each in recordings if not each.is_right]
            row = [case.program, backend, wrong[0] if wrong else best.blamed, f"{best.recorded_ns / 1e6:.1f}"]
            print(f"| {' | '.join(row + cells)} |", flush=True)
    print(f"\nThe first finding and its stage are right in {sum(verdicts)} of {len(verdicts)}.")
    for change, each in zip(("fixes", "decoys"), zip(*misses, strict=True), strict=True):
        print(
            f"For the {change}, the median miss is {statistics.median(each):.1%}, and the largest {max(each):.1%}."
        )


if __name__ == "__main__":
    main()
