"""Set reports and predictions beside what is known."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import gpuwhy
from benchmarks.corpus.labels import Label, Pair
from gpuwhy.model.units import duration

TOLERANCE = 0.05  # of a labelled time
NO_GAIN = 0.02


def opened(folder: Path, name: str, **options: Any) -> gpuwhy.Capture:
    return gpuwhy.open(*sorted([*folder.glob(f"*/{name}.*"), *folder.glob(f"trtexec/{name}/*")]), **options)


def faults(label: Label, report: dict[str, Any]) -> list[str]:
    loop, shown = report["iterations"], [each["id"] for each in report["findings"] if not each["minor"]]
    found = [f"{each} fires" for each in label.never.split() if each in shown]
    if label.first and (first := next(iter(shown), "nothing")) not in label.first.split():
        found.append(f"{first} comes first, not {' or '.join(label.first.split())}")
    if label.count and loop["count"] != label.count:
        found.append(f"{loop['count']} iterations, not {label.count}")
    elif label.each_ns and all(
        abs(loop[key] / label.each_ns - 1) > TOLERANCE for key in ("mean_ns", "median_ns")
    ):
        found.append(f"an iteration takes {duration(loop['median_ns'])}, not {duration(label.each_ns)}")
    return found


@dataclass(frozen=True)
class Trial:
    before_ns: int
    predicted_ns: int
    low_ns: int
    high_ns: int
    measured_ns: int

    @property
    def miss(self) -> float:
        return self.predicted_ns / self.measured_ns - 1

    @property
    def is_in_range(self) -> bool:
        return self.low_ns <= self.measured_ns <= self.high_ns

    @property
    def promises_gain(self) -> bool:
        return self.predicted_ns < (1 - NO_GAIN) * self.before_ns


def trial(folder: Path, pair: Pair) -> Trial:
    found = opened(folder, pair.before).whatif(**pair.change)
    measured_ns = opened(folder, pair.after, **pair.after_options).report().iterations["mean_ns"]
    return Trial(found.baseline_ns, found.predicted_ns, found.low_ns, found.high_ns, measured_ns)
