import os
import shutil
import subprocess
import sys
import threading

import pytest

import gpuwhy
from gpuwhy.model.units import MS
from gpuwhy.readers import load
from gpuwhy.store import entries
from tests.fuzz.trial import seeds
from tests.support import texts
from tests.support.optional import real
from tests.support.programs import steady
from tests.support.ranks import job


@pytest.fixture(autouse=True)
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("GPUWHY_CACHE", str(tmp_path / "cache"))
    monkeypatch.setattr(entries, "CACHED_FROM_BYTES", 0)
    monkeypatch.setattr(entries, "SETTLED_NS", 0)
    return tmp_path / "cache"


@pytest.fixture
def reads(monkeypatch):
    paths, read = [], load.read
    monkeypatch.setattr(load, "read", lambda path, *rest: (paths.append(path), read(path, *rest))[1])
    return paths


def report(*paths, window="all", **options):
    before = set(threading.enumerate())
    found = gpuwhy.open(*paths, **options).report(window).to_dict()
    for writer in set(threading.enumerate()) - before:
        writer.join(30)
    return found


def test_a_copy_is_not_read_again_and_keeps_its_own_name(saved, reads, tmp_path):
    first = report(path := saved(steady()))
    copy = shutil.copy(path, tmp_path / "copy")
    assert report(copy) == first | {"sources": [first["sources"][0] | {"path": str(copy)}]}
    assert report(copy, window="last")["kernels"][0]["count"] == 1
    assert reads == [path]


def test_the_captures_in_a_folder_are_read_once(tmp_path, reads, monkeypatch):
    monkeypatch.setenv("GPUWHY_CACHE_GB", "0")
    paths = sorted(job(tmp_path / "job", 3).iterdir())
    found = report(tmp_path / "job")
    assert reads == paths
    assert found == report(*paths)


def test_a_change_that_keeps_the_size_and_the_date_is_seen(saved):
    path, other = saved(steady(2 * MS)), saved(steady(3 * MS))
    status, before = path.stat(), report(path)
    path.write_bytes(other.read_bytes())
    os.utime(path, ns=(status.st_atime_ns, status.st_mtime_ns))
    assert path.stat().st_size == status.st_size
    assert [each["kernels"][0]["mean_ns"] for each in (before, report(path))] == [2 * MS, 3 * MS]


def test_another_option_neither_reads_nor_stores_the_trace_again(saved, reads, cache):
    report(path := saved(steady(count=2000)))
    largest = max(cache.iterdir(), key=lambda entry: entry.stat().st_size)
    assert report(path, device=0, iteration_range="step")["iterations"]["count"] == 2000
    assert reads == [path]
    assert [each for each in cache.iterdir() if each.read_bytes().startswith(b"PK")] == [largest]


def test_each_source_keeps_its_own_format(saved, tmp_path):
    (log := tmp_path / "board.log").write_text(texts.nano_line())
    paths = (log, saved(steady()))
    assert [[each["format"] for each in report(*paths)["sources"]] for _ in range(2)] == [
        ["tegrastats", "Nsight Systems"]
    ] * 2


def test_options_are_part_of_the_key_of_a_result(saved):
    path = saved(steady())
    assert report(path)["iterations"]["marker"] == "step"
    with pytest.raises(gpuwhy.GpuwhyError, match="no GPU 5"):
        report(path, device=5)


def _answers(capture):
    whole = capture.report()
    found = [whole.to_dict(), repr(gpuwhy.compare(capture, capture)) if len(whole.kernels) else None]
    if whole.time:
        window = whole.window["start_ns"] + 1, whole.window["end_ns"] - 1
        found += [capture.report(window).to_dict(), b"".join(capture._page_data(None))]
    return found


def _same_from_the_stored_trace(paths, monkeypatch, reads):
    monkeypatch.setenv("GPUWHY_CACHE_GB", "0")
    expected = _answers(gpuwhy.open(*paths))
    monkeypatch.delenv("GPUWHY_CACHE_GB")
    report(*paths)
    reads.clear()
    return _answers(gpuwhy.open(*paths)) == expected and not reads


def test_the_stored_trace_answers_as_the_file_does(tmp_path, monkeypatch, reads):
    (folder := tmp_path / "seeds").mkdir()
    for name, data in seeds(folder).items():
        (folder / name).write_bytes(data)
        assert _same_from_the_stored_trace([folder / name], monkeypatch, reads), name


@pytest.mark.parametrize("name", ["tensorrt_realcugan", "nano_tensorrt_yolo", "ranks"])
def test_so_does_that_of_a_real_capture(name, monkeypatch, reads):
    assert _same_from_the_stored_trace(real(name), monkeypatch, reads)


@pytest.mark.parametrize(
    "damage", [lambda d: b"", lambda d: d[:-9], lambda d: d[:5] + bytes([d[5] ^ 1]) + d[6:]]
)
def test_damaged_entries_are_made_again(saved, cache, reads, damage):
    expected = report(path := saved(steady()))
    for entry in cache.iterdir():
        entry.write_bytes(damage(entry.read_bytes()))
    assert [report(path), report(path)] == [expected] * 2
    assert reads == [path] * 2


def test_the_least_recently_used_go_first(saved, cache, reads, monkeypatch):
    monkeypatch.setenv("GPUWHY_CACHE_GB", "0.0003")
    paths = [saved(steady(n * MS, count=40)) for n in range(1, 13)]
    for path in paths:
        report(path)
        report(paths[0])
    assert 150_000 < sum(each.stat().st_size for each in cache.iterdir()) <= 300_000
    assert reads == paths
    report(paths[1])
    assert reads == [*paths, paths[1]]


def test_a_limit_of_0_keeps_nothing_and_a_bad_one_is_an_error(saved, cache, monkeypatch):
    monkeypatch.setenv("GPUWHY_CACHE_GB", "0")
    report(path := saved(steady()))
    assert not list(cache.glob("*"))
    monkeypatch.setenv("GPUWHY_CACHE_GB", "lots")
    with pytest.raises(gpuwhy.GpuwhyError, match="GPUWHY_CACHE_GB is 'lots'"):
        report(path)


def test_processes_that_share_it_agree(saved, cache):
    command = [sys.executable, "-m", "gpuwhy", "report", "--json", saved(steady(count=4000))]
    started = [subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT) for _ in range(4)]
    outputs = {each.communicate()[0] for each in started}
    assert outputs == {subprocess.check_output(command, env=os.environ | {"GPUWHY_CACHE_GB": "0"})}
    assert {each.suffix for each in cache.iterdir()} == {".entry"}
    assert all(map(entries.is_sound, cache.iterdir()))
