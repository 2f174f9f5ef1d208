import json
import os
import subprocess
import sys
import time
from functools import partial

import pytest

import gpuwhy
from gpuwhy.api.workers import workers
from gpuwhy.model.units import US
from tests.support import kineto
from tests.support.kineto import Steps
from tests.support.optional import package, real
from tests.support.ranks import COMPUTE, EXTRA, REDUCE, STEPS, job, skew


@pytest.mark.parametrize(("cause", "words"), [("loading", "'augment'"), ("kernel", "gemm")])
def test_the_straggler_what_it_does_and_the_clocks(tmp_path, cause, words):
    found = gpuwhy.report_ranks(job(tmp_path, 4, 2, cause), jobs=1).to_dict()
    assert "rank 2 holds the others up" in found["verdict"]
    assert f"3.00 ms of it in {words}" in found["verdict"]
    assert (found["findings"][0]["id"], found["findings"][0]["saving_per_iteration_ns"]) == (
        "straggler",
        EXTRA * US,
    )
    assert [each["clock_offset_ns"] for each in found["ranks"]] == [skew(n) * US for n in range(4)]
    for each in found["ranks"]:
        assert sum(each["time"].values()) == each["length_ns"]
        assert (
            each["exposed_communication_ns"]
            == each["iterations"] * (REDUCE + EXTRA * (each["rank"] != 2)) * US
        )
    gemm = next(row for row in found["kernels"] if row["name"] == "gemm")
    assert gemm["total_ns"] == STEPS * (4 * COMPUTE + EXTRA * (cause == "kernel")) * US


def test_clocks_that_differ_make_no_straggler(tmp_path, cli):
    (job(tmp_path, 3) / "notes.txt").write_text("Run of Tuesday")
    done = cli("report", tmp_path, "--jobs", 1)
    assert "Of 3 ranks, no single one holds the others up" in done.words
    assert "Passed over 1 file" in done.words


def test_other_json_is_passed_over_and_junk_named_like_a_rank_is_a_failure(tmp_path):
    (job(tmp_path, 2) / "config.json").write_text('{"rate": 0.1}')
    (tmp_path / "trace7.json").write_text("Killed")
    found = gpuwhy.report_ranks(tmp_path, jobs=1)
    assert found.failed_ranks["path"].to_list() == [str(tmp_path / "trace7.json")]


def test_without_collectives_the_straggler_is_unknown(tmp_path):
    for rank in range(2):
        kineto.write(tmp_path / f"rank{rank + 8}.json", kineto.training())
    found = gpuwhy.report_ranks(tmp_path, jobs=1)
    assert "is unknown" in found.verdict
    assert found.ranks.select("rank", "late_ns").rows() == [(8, None), (9, None)]


def test_a_folder_without_captures(tmp_path, cli):
    assert "holds no files" in cli("report", tmp_path).err
    (tmp_path / "a.json").write_text('{"traceEvents": [{')
    assert "a.json is damaged" in cli("report", tmp_path).err


def test_an_fsspec_url(tmp_path):
    package("fsspec")
    here, there = (gpuwhy.report_ranks(each, jobs=1) for each in (job(tmp_path, 2, 1), tmp_path.as_uri()))
    assert there.ranks["path"][0].startswith("file://")
    assert there.ranks.drop("path").equals(here.ranks.drop("path"))


def test_the_real_ranks_sum_to_what_they_give_together():
    files = real("ranks")
    apart, together = gpuwhy.report_ranks(files[0].parent), gpuwhy.open(*files).report()
    columns = ("name", "count", "total_ns")
    assert set(apart.kernels.select(columns).rows()) == set(together.kernels.select(columns).rows())
    assert apart.ranks["rank"].to_list() == [0, 1]


def test_a_file_that_kills_its_process_is_the_only_one_lost():
    def task(path):
        return os._exit(9) if path == "c" else path.encode()

    with workers(None, 2) as run:
        assert dict(run(task, list("abcde"))) == {
            name: None if name == "c" else name.encode() for name in "abcde"
        }


@pytest.fixture
def cluster(tmp_path):
    """The address of a scheduler, and its two workers, each a process."""
    package("distributed")
    import distributed

    note, started = tmp_path / "scheduler.json", []

    def start(part, *options):
        command = [
            sys.executable,
            "-m",
            f"distributed.cli.dask_{part}",
            "--scheduler-file",
            note,
            "--no-dashboard",
        ]
        local = ["--host", "127.0.0.1", "--dashboard-address", "127.0.0.1:0"]
        started.append(
            subprocess.Popen([*command, *local, *options], cwd=tmp_path, stderr=subprocess.DEVNULL)
        )

    try:
        start("scheduler", "--port", "0")
        for _ in range(2):
            start("worker", "--nthreads", "1", "--no-nanny", "--local-directory", tmp_path)
        deadline = time.monotonic() + 120
        while not note.exists() and time.monotonic() < deadline:
            time.sleep(0.1)
        with distributed.Client(scheduler_file=str(note), timeout=60, set_as_default=False) as client:
            client.wait_for_workers(2, timeout=120)
        yield json.loads(note.read_text())["address"], started[1:]
    finally:
        for each in started:
            each.kill()
            each.wait()


def test_256_ranks_on_a_cluster_with_a_killed_worker_and_a_damaged_file(tmp_path, cluster):
    address, (victim, _) = cluster
    folder = job(tmp_path / "job", 256, late=137)
    (broken := folder / "trace9.json").write_bytes(broken.read_bytes()[:999])
    report = partial(gpuwhy.report_ranks, folder)
    found = report(cluster=address, progress=lambda text: text.startswith("Analysed 99 ") and victim.kill())
    assert victim.poll() == -9
    assert found.to_dict() == report(jobs=2).to_dict()
    assert found.ranks["rank"].to_list() == [n for n in range(256) if n != 256 - 9]
    assert found.failed_ranks["path"].to_list() == [str(broken)]
    assert found.shown_rank == 137
    assert "trace9.json" in str(found)


def test_whatif_on_one_rank_does_not_deny_the_straggler(tmp_path, cli):
    done = cli("whatif", job(tmp_path, 2, 1) / "trace1.json", "--fix", "straggler")
    assert (done.code, "on the folder of all ranks" in done.err) == (2, True)


def test_files_named_one_by_one_have_the_straggler_of_their_folder(tmp_path):
    folder = job(tmp_path / "job", 4, late=2)
    capture, whole = gpuwhy.open(*sorted(folder.iterdir())), gpuwhy.report_ranks(folder)
    found = capture.report()
    assert (found.verdict, found.shown_rank) == (whole.verdict, 2)
    assert found.findings["saving_ns"][0] == whole.findings["saving_ns"][0]
    fixed = capture.whatif("straggler")
    assert fixed.baseline_ns - fixed.predicted_ns == pytest.approx(3_000_000, rel=0.01)


def test_collectives_are_matched_within_their_process_groups(tmp_path):
    """Ranks 0 and 1 keep in step. Ranks 2 and 3 have a pace of their own, and 3 is late."""
    for rank in range(4):

        def body(step, _, rank=rank):
            group = {
                "Collective name": "allreduce",
                "Process Group Ranks": "[0, 1]" if rank < 2 else "[2, 3]",
            }
            step.operator("aten::mm", "gemm", [1000, 1000, 2000, 5000][rank])
            step.operator("c10d::allreduce_", "ncclKernel_AllReduce", [200, 200, 3200, 200][rank], **group)

        Steps(body).write(tmp_path / f"{rank}.json", distributedInfo={"rank": rank})
    found = gpuwhy.report_ranks(tmp_path).to_dict()
    assert found["bottleneck"]["name"] == "rank 3"
    assert [round(each["late_ns"] / each["iterations"] / 1e6) for each in found["ranks"]] == [0, 0, 0, 3]
