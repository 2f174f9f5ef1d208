"""Counts and totals equal those of `nsys stats` and `nvprof -i`."""

import csv
import re
import shutil
from collections import Counter

import pytest

from gpuwhy.frameworks.cuda import api_name
from gpuwhy.frameworks.signatures import short_names
from gpuwhy.readers.plumbing.compression import unpacked
from gpuwhy.readers.plumbing.cupti import nvtx_name
from tests.support.optional import CORPUS, real_report

NSYS = """api_only cudf_2020 cudnn_darknet19 cupy_2020 four_streams game_of_life gaussian mnist_0_baseline mnist_1_nvtx
mnist_2_workers mnist_3_pinned mnist_4_amp tensorrt_ranges_only tensorrt_realcugan two_gpus_trimmed
vector_add_one_thread vector_add_prefetch windows_frames windows_small""".split()


def plain_copy(path, folder):
    with unpacked(path) as (file, _), (folder / "capture").open("wb") as plain:
        shutil.copyfileobj(file, plain)
    return folder / "capture"


def summed(rows):
    totals = Counter()
    for name, count, total in rows:
        totals.update({(name, "count"): int(count), (name, "ns"): round(float(total))})
    return dict(totals)


def ours(rows, name=lambda row: row["name"]):
    return summed((name(row), row["count"], row["total_ns"]) for row in rows)


def direction(operation):
    words = re.sub(r"\[CUDA (memcpy )?|\]", "", operation).replace("Unified", "unified")
    return re.sub(r"([HDAP])\w+-to-([HDAP])\w+", r"\1to\2", words)


@pytest.mark.parametrize("name", NSYS)
def test_nsys_stats(name):
    found = real_report(name)
    checks = {
        "cuda_api_sum": (ours(found["api"]), "Name", api_name),
        "cuda_gpu_kern_sum": (ours(found["kernels"]), "Name", str),
        "cuda_gpu_mem_time_sum": (ours(found["transfers"], lambda row: row["kind"]), "Operation", direction),
        "nvtx_sum": (
            ours(found["ranges"], lambda row: f"{row['domain'] or ''}:{row['name']}"),
            "Range",
            nvtx_name,
        ),
    }
    paths = list((CORPUS / "expected" / name).glob("*.csv"))
    assert paths
    for path in paths:
        rows = list(csv.DictReader(path.read_text().splitlines(keepends=True)))
        if path.stem == "cuda_gpu_mem_size_sum":
            sizes = {row["kind"]: row["bytes"] / 1e6 for row in found["transfers"]}
            assert sizes == pytest.approx(
                {direction(r["Operation"]): float(r["Total (MB)"]) for r in rows}, abs=6e-4
            )
            continue
        actual, column, tidy = checks[path.stem]
        count = next(key for key in ("Num Calls", "Instances", "Count") if key in rows[0])
        assert actual == summed((tidy(row[column]), row[count], row["Total Time (ns)"]) for row in rows), (
            path.stem
        )


def assert_equal_to_nvprof(found, text):
    rows = [row for row in csv.reader(text.split("NVTX result")[0].splitlines()) if len(row) == 8]
    calls = summed((api_name(row[7]), row[3], row[2]) for row in rows if row[0] == "API calls")
    gpu = [(row[7], row[3], row[2]) for row in rows if row[0] == "GPU activities"]
    assert calls == ours(found["api"])
    assert summed((direction(n), c, t) for n, c, t in gpu if n[0] == "[") == ours(
        found["transfers"], lambda row: row["kind"]
    )
    assert summed((short_names([n])[n][0], c, t) for n, c, t in gpu if n[0] != "[") == ours(
        found["kernels"], lambda row: short_names([row["name"]])[row["name"]][0]
    )


@pytest.mark.parametrize("name", ["multi_gpu_v16", "nano_tensorrt_yolo", "openacc_v9", "xavier_darknet"])
def test_nvprof_summary(name):
    assert_equal_to_nvprof(real_report(name), (CORPUS / "expected" / name / "nvprof_summary.csv").read_text())
