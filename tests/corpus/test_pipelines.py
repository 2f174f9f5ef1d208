import gzip
import sqlite3
from contextlib import closing

import pytest

import gpuwhy
from gpuwhy.model.units import MS
from tests.support import by
from tests.support.optional import real, real_capture, real_report


@pytest.mark.parametrize("name", ["orin_camera_slow_kernel", "orin_camera_fast_kernel"])
def test_the_camera_sets_the_pace(name):
    found = real_report(name)
    assert (found["findings"][0]["id"], found["input"]["period_ns"]) == ("source-paced", 40 * MS)
    assert "serial-pipeline" not in by(found["findings"], "id")


def test_a_faster_kernel_gains_nothing_behind_a_camera():
    result = real_capture("orin_camera_slow_kernel").whatif("few-threads")
    assert result.predicted_ns == pytest.approx(result.baseline_ns, rel=0.002)


def test_a_wait_for_the_decoder_is_called_that():
    found = real_report("video_decode")
    assert (found["findings"][0]["id"], found["bottleneck"]["name"]) == ("codec-bound", "decoder")
    assert "cuvidMapVideoFrame64" in found["findings"][0]["evidence"][0]


def test_threads_that_take_turns_gain_from_faster_kernels():
    result = real_capture("tensorrt_realcugan").whatif(speedup={"kernel:*": 2})
    assert result.predicted_ns == pytest.approx(result.baseline_ns / 2, rel=0.1)


def test_they_gain_as_much_where_their_waits_were_not_recorded(tmp_path):
    (path := tmp_path / "run.sqlite").write_bytes(gzip.decompress(real("tensorrt_realcugan")[0].read_bytes()))
    with closing(sqlite3.connect(path)) as database:
        database.executescript("DROP TABLE OSRT_API")
    bare, whole = (
        each.whatif(speedup={"trt_turing*": 2})
        for each in (gpuwhy.open(path), real_capture("tensorrt_realcugan"))
    )
    assert bare.predicted_ns == pytest.approx(whole.predicted_ns, rel=0.02)


def test_a_data_loaders_workers_set_the_pace():
    found = real_report("mnist_2_workers")
    assert found["findings"][0]["id"] == "input-bound"
    assert "Data loading" not in [each["name"] for each in found["stages"]]
