import io
import json
import zipfile
from pathlib import Path

import polars as pl
import pytest

import gpuwhy
from gpuwhy.simulate.detector import detector
from gpuwhy.store.trace_file import SAVED_VERSION
from tests.support import kineto
from tests.support.optional import real, real_capture
from tests.support.programs import steady

FIXTURES = Path(__file__).parent / "fixtures"


def facts(capture):
    return capture.report().to_dict() | {"sources": None}


@pytest.fixture
def path(capture, tmp_path):
    capture(steady()).save(tmp_path / "run.gpuwhy")
    return tmp_path / "run.gpuwhy"


def rewritten(path, name, change):
    with zipfile.ZipFile(path) as archive:
        members = {each: archive.read(each) for each in archive.namelist()}
    with zipfile.ZipFile(path, "w") as archive:
        for each, data in members.items():
            archive.writestr(each, change(data) if each == name else data)


@pytest.mark.parametrize(
    "name", ["simulated", "mnist_3_pinned", "nano_tensorrt_yolo", "ranks", "xavier_no_cuda"]
)
def test_a_saved_file_gives_the_same_report(name, saved, tmp_path, cli):
    originals = [saved(detector())] if name == "simulated" else real(name)
    assert cli("save", *originals, "-o", tmp_path / "run.gpuwhy").code == 0
    expected = gpuwhy.open(*originals) if name == "simulated" else real_capture(name)
    assert facts(gpuwhy.open(tmp_path / "run.gpuwhy")) == facts(expected)


def test_the_sources_that_are_used_travel_with_it_and_changes_are_noticed(tmp_path):
    (tmp_path / "train.py").write_text(text := "\ndef load():\n    pass\n")
    (tmp_path / "unrelated.py").write_text("secret = 1")
    gpuwhy.open(kineto.write(tmp_path / "t.json", kineto.training()), source=tmp_path).save(
        tmp_path / "r.gpuwhy"
    )
    assert [(f.path, f.text) for f in gpuwhy.open(tmp_path / "r.gpuwhy")._run.trace.files] == [
        ("train.py", text)
    ]

    def changed():
        return facts(gpuwhy.open(tmp_path / "r.gpuwhy", source=tmp_path))["findings"][0]["locations"][0][
            "changed"
        ]

    assert not changed()
    (tmp_path / "train.py").write_text(text + "# edited\n")
    assert changed()


@pytest.mark.parametrize("version", range(1, SAVED_VERSION + 1))
def test_each_format_version_still_opens_whole(version):
    capture = gpuwhy.open(FIXTURES / f"version{version}.gpuwhy")
    found = capture.report().to_dict()
    assert (found["simulated"], found["iterations"]["count"], found["kernels"][0]["total_ns"]) == (
        True,
        4,
        8_000_000,
    )
    assert "__global__" in capture._run.trace.files[0].text


def test_a_later_version_says_to_upgrade(path):
    rewritten(path, "gpuwhy.json", lambda data: json.dumps(json.loads(data) | {"format_version": 99}))
    with pytest.raises(gpuwhy.CaptureError, match=r"format version 99.*Upgrade"):
        gpuwhy.open(path)


def test_any_cut_or_flipped_byte_is_an_error_or_harmless(path):
    whole, expected = path.read_bytes(), facts(gpuwhy.open(path))
    for at in range(50, len(whole), len(whole) // 40):
        path.write_bytes(whole[:at])
        with pytest.raises(gpuwhy.CaptureError, match="is damaged"):
            gpuwhy.open(path)
        path.write_bytes(whole[:at] + bytes([whole[at] ^ 0xFF]) + whole[at + 1 :])
        try:
            found = facts(gpuwhy.open(path))
        except gpuwhy.CaptureError:
            continue
        assert found == expected


@pytest.mark.parametrize("column", ["name", "stream", "call", "kind"])
def test_a_position_outside_its_list_is_an_error(path, column):
    def change(data):
        pl.read_parquet(io.BytesIO(data)).with_columns(pl.lit(99).alias(column)).write_parquet(
            out := io.BytesIO()
        )
        return out.getvalue()

    rewritten(path, "work.parquet", change)
    with pytest.raises(gpuwhy.CaptureError, match="things that it does not hold"):
        gpuwhy.open(path)
