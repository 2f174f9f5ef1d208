"""Set predictions beside measurements, for pairs of real captures taken before and after a change.

python -m benchmarks.predictions FOLDER
"""

import argparse
from pathlib import Path
from typing import Any

import gpuwhy
from gpuwhy.model.units import duration

PAIRS: list[tuple[str, str, dict[str, Any], str]] = [
    (
        "ResNet-50: load data in the background",
        "resnet50_workers0",
        {"fix": "input-bound"},
        "resnet50_workers4",
    ),
    ("MLP: a CUDA graph", "mlp_eager", {"fix": "launch-bound"}, "mlp_cuda_graph"),
    ("MNIST: pinned memory", "mnist_2_workers", {"fix": "pageable-copy"}, "mnist_3_pinned"),
    (
        "MNIST: mixed precision, as kernels 1.3 times as fast",
        "mnist_3_pinned",
        {"speedup": {"kernel:*": 1.3}},
        "mnist_4_amp",
    ),
]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="holds the captures, at any depth")
    folder = parser.parse_args().folder
    print(
        "| Change | Before | Predicted | Range | Measured | Miss |\n| --- | ---: | ---: | ---: | "
        "---: | ---: |"
    )
    for title, before, change, after in PAIRS:
        first, second = (gpuwhy.open(next(folder.rglob(f"{name}.*"))) for name in (before, after))
        found, measured = first.whatif(**change), second.report().iterations["mean_ns"]
        span = f"{duration(found.low_ns)} to {duration(found.high_ns)}"
        cells = [duration(found.baseline_ns), duration(found.predicted_ns), span, duration(measured)]
        print(f"| {title} | {' | '.join(cells)} | {found.predicted_ns / measured - 1:+.0%} |")


if __name__ == "__main__":
    main()
