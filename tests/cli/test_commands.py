import csv
import io
import json
import os
import subprocess
import sys

import pytest

import gpuwhy
from gpuwhy.cli.arguments import TABLES
from gpuwhy.model.units import MS
from gpuwhy.simulate.program import Program
from tests.support.programs import steady

HOSTILE = "=1+1\x1b[2J<script>[red]|*x*"


def test_the_demo_answers_its_six_questions(cli):
    words = cli("demo").words
    for answer in (
        "[Simulated] Partly CPU-bound: the CPU and the GPU take turns",
        "is waiting for the GPU to finish conv_fp16",
        "In one of its 16 calls, all of it is one-time initialisation",
        "cudaStreamSynchronize: 26 = 1 in each of 23 frames + 3 outside them; 3 made inside TensorRT",
        "cudaFree: 424 = 5 in each of 23 frames + 309 outside them",
        "moves from cudaStreamSynchronize to cudaFreeHost",
        "Double-buffer",
    ):
        assert answer in words


def test_json_has_the_fixed_fields(cli, saved):
    path = saved(steady())
    found = json.loads(cli("report", path, "--json").out)
    assert found == gpuwhy.open(path).report().to_dict()
    fixed = (
        "format_version verdict window time api kernels transfers ranges iterations waits findings "
        "layers board"
    )
    assert set(fixed.split()) <= set(found)
    predicted = json.loads(cli("whatif", path, "--fix", "gpu-bound", "--json").out)
    assert predicted["low_ns"] <= predicted["predicted_ns"] < predicted["baseline_ns"] <= predicted["high_ns"]
    compared = json.loads(cli("compare", path, path, "--json").out)
    assert compared["before_ns"] == compared["after_ns"] == found["iterations"]["mean_ns"]


@pytest.mark.parametrize("table", TABLES)
def test_every_table_prints_and_is_a_data_frame(cli, saved, table):
    path = saved(steady())
    rows = list(csv.DictReader(io.StringIO(cli("report", path, "--csv", table).out)))
    assert len(rows) == gpuwhy.open(path).report().table(table).height
    assert ("None in this capture" in cli("report", path, "--table", table).out) == (not rows)


@pytest.mark.parametrize("options", [[], ["--full"]])
def test_a_narrow_pipe_gets_plain_text_that_fits(cli, saved, monkeypatch, options):
    monkeypatch.setenv("COLUMNS", "44")
    done = cli("report", saved(steady(kernel="long_name_" * 20)), *options)
    assert max(map(len, done.out.splitlines())) <= 44
    assert "\x1b" not in done.out + done.err


def test_text_from_a_capture_stays_text(cli, saved):
    path = saved(steady(kernel=HOSTILE))
    plain = cli("report", path, "--full").out
    assert "\x1b" not in plain
    assert "=1+1\\x1b[2J<script>[red]|*x*" in plain
    assert "\\<script\\>\\[red\\]\\|\\*x\\*" in cli("report", path, "--full", "--markdown").out
    assert cli("report", path, "--csv", "kernels").out.splitlines()[1].startswith("'=1+1")


def test_an_output_never_replaces_an_input(cli, saved, tmp_path):
    path = saved(steady())
    before = path.read_bytes()
    assert cli("report", path, "-o", path).code == 2
    assert cli("report", path, "-o", tmp_path / "absent" / "out.txt").code == 2
    assert cli("report", path, "--json", "-o", tmp_path / "out.json").code == 0
    assert (path.read_bytes(), sorted(each.name for each in tmp_path.iterdir())) == (
        before,
        ["out.json", path.name],
    )


def test_a_capture_without_cuda_says_what_it_holds_and_how_to_record(cli, saved):
    p = Program()
    with p.range("prepare"):
        p.cpu(MS)
    done = cli("report", saved(p))
    assert done.code == 0
    assert all(words in done.words for words in ("no CUDA events", "prepare", "nsys profile -t cuda"))
    assert done.words.lower().count("no cuda") == 1


def test_explain(cli):
    assert "cudaEventSynchronize(done[last]);" in cli("explain", "serial-pipeline").out
    unknown = cli("explain", "absent")
    assert (unknown.code, "alloc-in-loop" in unknown.err) == (2, True)


@pytest.mark.skipif(sys.platform == "win32", reason="needs a pseudo-terminal")
@pytest.mark.parametrize("no_color", ["", "1"])
def test_a_terminal_gets_colour_unless_no_color_is_set(no_color):
    ours, theirs = os.openpty()
    environment = os.environ | {"NO_COLOR": no_color, "TERM": "xterm"}
    subprocess.run(
        [sys.executable, "-m", "gpuwhy", "explain", "startup"], stdout=theirs, env=environment, check=True
    )
    assert (b"\x1b[" in os.read(ours, 4096)) == (not no_color)
    os.close(ours)
    os.close(theirs)


def test_a_closed_pipe_is_no_error():
    read, write = os.pipe()
    os.close(read)
    done = subprocess.run(
        [sys.executable, "-m", "gpuwhy", "demo"], stdout=write, stderr=subprocess.PIPE, check=False
    )
    os.close(write)
    assert (done.returncode, done.stderr) == (0, b"")


def test_help_imports_nothing_heavy():
    code = (
        "import sys, gpuwhy.cli as c; c.parser().format_help(); print({'numpy', 'polars', 'rich'} & "
        "set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"
