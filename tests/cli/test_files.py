"""Who can read what gpuwhy leaves on the disk, and names that the disk cannot take."""

import os
import stat
import sys

import pytest

import gpuwhy
from gpuwhy.files import atomic_output, cache_folder, scratch_folder
from gpuwhy_agent import runs
from tests.support.programs import steady

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="has no such permissions")
ENTRY, LONG = "0" * 32 + ".entry", "x" * 300


def mode(path):
    return stat.S_IMODE(os.stat(path).st_mode)  # noqa: PTH116


@pytest.fixture
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("GPUWHY_CACHE", str(tmp_path / "cache"))
    before = os.umask(0o022)
    yield tmp_path / "cache"
    os.umask(before)


@pytest.mark.parametrize("first", [cache_folder, runs.home])
def test_a_new_cache_is_its_owners_alone(cache, first):
    first()
    with scratch_folder() as scratch:
        assert [mode(each) for each in (cache, runs.home(), scratch)] == [0o700] * 3


def test_the_cache_of_an_earlier_release_is_closed_by_any_command(cache, cli):
    (cache / "runs").mkdir(0o700, parents=True)
    (cache / ENTRY).touch()
    cli("explain")
    assert mode(cache) == 0o700 and cache_folder() == cache


@pytest.mark.skipif(sys.platform != "linux", reason="the variable is Linux's")
def test_the_usual_cache_is_closed_whatever_it_holds(cache, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(cache))
    monkeypatch.delenv("GPUWHY_CACHE")
    (cache / "gpuwhy/other").mkdir(parents=True)
    assert (mode(cache_folder()), mode(cache), cache_folder()) == (0o700, 0o755, cache / "gpuwhy")


def test_a_folder_of_the_users_is_left_as_it_is_and_gets_a_private_one(cache):
    (cache / "runs").mkdir(parents=True)
    for name in ("notes.entry", ENTRY):
        (cache / name).touch()
    own = cache_folder()
    assert (own.parent, mode(own), mode(runs.home())) == (cache, 0o700, 0o700)
    assert (mode(cache), mode(cache / "runs")) == (0o755, 0o755)
    assert (own / ENTRY).exists() and (cache / "notes.entry").exists()


def test_a_link_in_place_of_the_private_folder_is_refused(cache, tmp_path):
    cache.mkdir()
    (cache / f"gpuwhy-{os.getuid()}").symlink_to(tmp_path)
    with pytest.raises(gpuwhy.GpuwhyError, match="another user"):
        cache_folder()


def test_an_output_is_private_until_it_is_whole(cache, tmp_path):
    with atomic_output(tmp_path / "out") as partial:
        assert mode(partial) == 0o600
    assert mode(tmp_path / "out") == 0o644


@pytest.mark.parametrize(
    "command",
    [
        *(
            f"{verb} LONG"
            for verb in ("report", "whatif", "view", "compare RUN", "mcp", "report RUN --source")
        ),
        *("check LONG --max mean=1s", "save LONG -o a", "export LONG -o a.csv", "view RUN --compare LONG"),
        *(f"{verb} RUN -o LONG" for verb in ("report", "whatif", "view", "save", "compare RUN")),
        *(
            "export RUN -o LONG.csv",
            "save RUN -o LONG/a",
            "check RUN --max mean=1s -o LONG",
            "demo --save LONG",
        ),
        *(
            "run -o LONG true",
            "run --keep LONG true",
            "run --cwd LONG true",
            "fetch -o LONG",
            "agent -o LONG",
        ),
        *("instrument LONG -o a", "instrument . -o LONG"),
    ],
)
def test_a_name_that_is_too_long_is_an_error(command, cli, saved, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    done = cli(*command.replace("LONG", LONG).replace("RUN", saved(steady()).name).split())
    assert done.code == 2 and LONG in done.err and "too long" in done.err


def test_a_name_that_is_too_long_is_an_error_in_python(capture):
    opened = capture(steady())
    for call in (opened.save, opened.view, opened.export, gpuwhy.open, gpuwhy.report_ranks, gpuwhy.start):
        with pytest.raises(gpuwhy.GpuwhyError, match="too long"):
            call(LONG + ".csv")
    with pytest.raises(gpuwhy.GpuwhyError, match="too long"):
        gpuwhy.open(opened._names[0], source=LONG)
