"""Set each recording's findings and predictions beside the measured times. This needs no GPU.

python -m benchmarks.lab.gpu.score lab.zip
"""

import argparse
import json
import tempfile
import zipfile
from pathlib import Path
from typing import Any

import gpuwhy
from benchmarks.lab.gpu.cases import CASES, DECOYS, Case
from benchmarks.lab.gpu.record import RESULTS


def _beside(
    capture: gpuwhy.Capture, change: dict[str, Any], measured_ms: dict[str, float], variant: str
) -> str:
    """As shares of the time before, since the recording carries the profiler's overhead and the timing does not."""
    measured = measured_ms[variant] / measured_ms["planted"]
    try:
        found = capture.whatif(**change)
    except gpuwhy.GpuwhyError:
        return f"none, {measured:.0%}"
    return f"{found.predicted_ns / found.baseline_ns:.0%}, {measured:.0%}"


def _cells(case: Case, path: Path, measured_ms: dict[str, float]) -> list[str]:
    try:
        capture = gpuwhy.open(path)
    except gpuwhy.CaptureError as error:
        return [f"unread: {error}", "", "", ""]
    report = capture.report().to_dict()
    found = [[each["id"], *each["merged"]] for each in report["findings"]]
    place = next((str(at) for at, ids in enumerate(found, 1) if case.finding in ids), "missed")
    return [
        "yes" if {"gpu_work", "counters"} & set(report["holds"]) else "no",
        place,
        _beside(capture, {"fix": case.finding}, measured_ms, "fix"),
        _beside(capture, DECOYS[case.decoy], measured_ms, case.decoy),
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("archive", type=Path)
    with zipfile.ZipFile(parser.parse_args().archive) as archive, tempfile.TemporaryDirectory() as folder:
        results = json.loads(archive.read(RESULTS))
        print(
            "| Case | Back end | On a GPU | Its place | Fix: predicted, measured | Decoy: predicted, measured |"
        )
        print("| --- | --- | --- | ---: | ---: | ---: |")
        for case in CASES:
            for backend in case.backends:
                if (name := f"{case.name}.{backend}.gpuwhy") in archive.namelist():
                    cells = _cells(case, Path(archive.extract(name, folder)), results[case.name]["ms"])
                    print(f"| {' | '.join([case.name, backend, *cells])} |", flush=True)
    for name, result in results.items():
        if "skipped" in result:
            print(f"\n{name} was skipped: {result['skipped']!r}")


if __name__ == "__main__":
    main()
