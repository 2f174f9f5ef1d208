"""Score each capture's loop, first finding and forbidden findings, and each pair from before and after a change.

python -m benchmarks.corpus FOLDER
"""

import argparse
import statistics
from pathlib import Path

import gpuwhy
from benchmarks.corpus.labels import LABELS, PAIRS
from benchmarks.corpus.scoring import faults, opened, trial
from gpuwhy.model.units import duration


def score_captures(folder: Path) -> None:
    right = 0
    for label in LABELS:
        try:
            found = faults(label, opened(folder, label.name).report().to_dict())
        except gpuwhy.GpuwhyError as error:
            found = [str(error)]
        right += not found
        if found:
            print(f"- {label.name}: {'; '.join(found)}")
    print(f"\n{right} of {len(LABELS)} captures are right.\n")


def score_pairs(folder: Path) -> None:
    print("| Change | Before | Predicted | Range | Measured | Miss |\n| --- |" + " ---: |" * 5)
    trials = [(pair, trial(folder, pair)) for pair in PAIRS]
    for pair, each in trials:
        span = f"{duration(each.low_ns)} to {duration(each.high_ns)}"
        miss = (
            f"{each.miss:+.0%}"
            if pair.gains
            else "a false gain"
            if each.promises_gain
            else "no gain, as predicted"
        )
        cells = [
            duration(each.before_ns),
            duration(each.predicted_ns),
            span,
            duration(each.measured_ns),
            miss,
        ]
        print(f"| {pair.title} | {' | '.join(cells)} |")
    miss = f"{statistics.median(abs(each.miss) for pair, each in trials if pair.gains):.1%}"
    inside = sum(each.is_in_range for _, each in trials)
    print(
        f"\nWhere there was a gain, the median miss is {miss}. {inside} of {len(trials)} are inside their range."
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="holds the captures, in a folder for each format")
    folder = parser.parse_args().folder
    score_captures(folder)
    score_pairs(folder)


if __name__ == "__main__":
    main()
