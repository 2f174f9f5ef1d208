"""Where a board's log lies, and which ranks share a collective, are derived or left out."""

import random

import pytest

import gpuwhy
from gpuwhy.model.units import SECOND
from tests.support import by, texts
from tests.support.kineto import event, launch, write
from tests.support.programs import steady


def dated(minutes, day=1):
    return "".join(
        texts.orin_line(f"01-{day:02}-2026 {5 + m // 60:02}:{m % 60:02}:00") for m in range(minutes)
    )


@pytest.mark.parametrize(
    ("log", "why"),
    [
        (dated(180), "names no time zone"),
        (dated(5, day=9), "do not cover"),
        (texts.nano_line() * 9, "no dates"),
    ],
    ids=["hours", "another day", "undated"],
)
def test_a_log_with_no_single_place_is_left_out(saved, tmp_path, log, why):
    p = steady(host_ns=SECOND, count=6)
    p.add("TARGET_INFO_SESSION_START_TIME", utcEpochNs=1_767_225_610 * SECOND)
    (tmp_path / "board.log").write_text(log)
    report = gpuwhy.open(saved(p), tmp_path / "board.log").report().to_dict()
    assert why in by(report["notices"], "id")["log-unplaced"]["text"]
    assert [report["board"][key] for key in ("samples", "gpu_percent_mean", "energy_joules")] == [
        0,
        None,
        None,
    ]


def two_groups(folder, steps):
    """Ranks 0 and 1 reduce together, as do 2 and 3, which is late. Each group's steps vary by themselves."""
    for rank in range(4):
        draw, events, at = random.Random(rank // 2), [], 10_000 + 700 * rank
        for step in range(steps):
            slowest = (2000, 5000)[rank // 2] + draw.randint(0, 600)
            own = 2000 if rank == 2 else slowest
            events += [
                event("user_annotation", f"ProfilerStep#{step}", at, 5995),
                *launch("gemm", at + 5, own, 10 * step + 1),
                *launch("ncclKernel_AllReduce", at + 15, slowest - own + 200, 10 * step + 2, delay=own),
            ]
            at += 6000
        write(folder / f"{rank}.json", events, distributedInfo={"rank": rank})
    return gpuwhy.report_ranks(folder, jobs=1).to_dict()


def test_unnamed_groups_are_told_apart_by_their_ends(tmp_path):
    found = two_groups(tmp_path, 20)
    assert by(found["notices"], "id")["groups-derived"]["text"].endswith("0, 1; 2, 3.")
    assert [round(each["late_ns"] / each["iterations"] / 1e6) for each in found["ranks"]] == [0, 0, 0, 3]


def test_one_collective_shows_no_group(tmp_path):
    found = two_groups(tmp_path, 1)
    assert "groups-unknown" in by(found["notices"], "id") and "is unknown" in found["verdict"]
    assert {each["late_ns"] for each in found["ranks"]} == {None}
