"""Real captures and vendor tools. A test that needs one skips without it, unless GPUWHY_REQUIRE_ALL is set."""

import importlib.util
import os
import shutil
import subprocess
from functools import cache
from pathlib import Path

import pytest

import gpuwhy
from gpuwhy.readers.nsys.tool import find_nsys

ROOT = Path(__file__).resolve().parents[2]
CORPUS = ROOT.parent / "shared" / "corpus"


def need(found, what):
    if not found:
        (pytest.fail if os.environ.get("GPUWHY_REQUIRE_ALL") else pytest.skip)(f"needs {what}")
    return found


def program(name, variable=""):
    return need(shutil.which(os.environ.get(variable, name)), name)


def package(name):
    need(importlib.util.find_spec(name), name)


def python36():
    return program("python3.6 from conda-forge", "GPUWHY_TEST_PYTHON36")


def newest_python():
    return program("the newest Python from conda-forge", "GPUWHY_TEST_PYTHON_NEWEST")


def package_of(python, name):
    probe = f"import importlib.util as u; exit(u.find_spec({name!r}) is None)"
    need(subprocess.run([python, "-c", probe]).returncode == 0, f"{name} in {python}")


def nsys():
    return need(find_nsys(), "nsys")[0]


def real(name):
    """The files of a real capture, named without folder or suffix."""
    need(CORPUS.is_dir(), "the corpus of real captures")
    (path,) = [
        each
        for each in CORPUS.glob(f"*/{name}*")
        if each.parent.name != "expected" and name in (each.name, each.name.split(".")[0])
    ]
    if path.suffix == ".nsys-rep":
        nsys()
    return sorted(path.iterdir()) if path.is_dir() else [path]


@cache
def real_capture(name):
    return gpuwhy.open(*real(name))


@cache
def real_report(name):
    return real_capture(name).report().to_dict()
