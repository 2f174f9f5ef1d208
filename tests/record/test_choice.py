"""Which back end records a program, where nsys can make a report and where it cannot."""

import json
import shutil
import sys
from dataclasses import asdict
from pathlib import Path

import pytest

from gpuwhy.record.job import Job
from gpuwhy_agent import conversion, machine, plan, tools
from tests.support.optional import nsys, package, program
from tests.support.raw_nsys import without_importer


@pytest.fixture(scope="module")
def raw_nsys(tmp_path_factory):
    yield (made := without_importer(tmp_path_factory.mktemp("nsys")))
    shutil.rmtree(made.parent)


@pytest.fixture
def planned(monkeypatch, tmp_path):
    monkeypatch.setattr(machine, "capabilities", lambda: [(9, 0)])

    def make(tool, *command, **options):
        monkeypatch.setenv("GPUWHY_NSYS", str(tool))
        return plan.make(asdict(Job([str(each) for each in command], **options)), str(tmp_path))

    return make


def test_an_nsys_that_converts_is_chosen_even_behind_a_script(shell, planned):
    script = shell.write("bin/nsys", f'#!/bin/sh\nexec "{nsys()}" "$@"\n', executable=True)
    assert not tools.importers(str(script))
    for tool in (nsys(), script):
        chosen = planned(tool, sys.executable)
        assert (chosen.backend, chosen.warning) == ("nsys", None)


def test_torch_is_preferred_to_an_nsys_that_cannot_convert(shell, planned, raw_nsys):
    package("torch")
    launcher = shell.write("torchrun", f"#!{sys.executable}\n", executable=True)
    for program_name in (sys.executable, launcher):
        chosen = planned(raw_nsys, program_name)
        assert chosen.backend == "torch"
        assert "has no QdstrmImporter" in chosen.warning and "--backend nsys" in chosen.warning
    assert planned(raw_nsys, sys.executable, backend="torch").warning is None


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("true", {}),
        (sys.executable, {"backend": "nsys"}),
        (sys.executable, {"extra": ["--sample=none"]}),
        (sys.executable, {"instrument": False, "duration": 1}),
    ],
    ids=["native", "asked", "flags", "option"],
)
def test_such_an_nsys_stays_with_a_warning_where_nothing_else_will_do(planned, raw_nsys, name, options):
    chosen = planned(raw_nsys, name, **options)
    assert chosen.backend == "nsys" and "raw .qdstrm" in chosen.warning and str(raw_nsys) in chosen.warning


def test_the_library_that_the_real_importer_lacks_is_named(tmp_path):
    alone, importer = without_importer(tmp_path), tools.importers(str(nsys()))[0]
    (folder := tmp_path / Path(importer).parent.name).mkdir()
    shutil.copy(importer, folder)
    fault = conversion.fault_of(str(alone))
    shutil.rmtree(alone.parent)
    assert fault.cause.startswith("its importer lacks lib") and "Install that library" in fault.mend


def test_the_doctor_agrees_and_says_how_to_mend_it(shell, raw_nsys):
    package("torch")
    shell.tool("nvidia-smi", "print('9.0')")
    shell.write("bin/python3", f'#!/bin/sh\nexec "{sys.executable}" "$@"\n', executable=True)
    shell.env["GPUWHY_NSYS"] = str(raw_nsys)
    found = json.loads(shell.gpuwhy("doctor", "--json").out)
    check = next(each for each in found["checks"] if each["name"] == "nsys reports")
    assert (found["backend"], found["backend_without_torch"]) == ("torch", "nsys")
    assert not check["ok"] and ".qdstrm" in check["found"] and "whole of Nsight Systems" in check["mend"]


@pytest.mark.parametrize(
    ("head", "python"),
    [
        ("#!/opt/env/bin/python3.12 -u", "/opt/env/bin/python3.12"),
        ("#! /usr/bin/env -S python3 -u", "python3"),
        ('#!/bin/sh\n\'\'\'exec\' "/my env/bin/python" "$0" "$@"', "/my env/bin/python"),
        ('#!/bin/sh\n\'\'\'exec\' "$(dirname -- "$(realpath -- "$0")")"/\'python\' "$0" "$@"', "{}/python"),
        ("#!/bin/sh\npython3 job.py", None),
        ("#!/opt/python3/bin/perl", None),
    ],
)
def test_an_entry_point_names_its_interpreter(shell, head, python):
    script = shell.write("entry", head + "\n", executable=True)
    assert plan.interpreter_of([str(script)]) == (python and python.format(shell.folder.resolve()))


def test_ncu_leaves_the_clocks_alone_unless_asked(monkeypatch, tmp_path):
    monkeypatch.setenv("GPUWHY_NCU", program("ncu", "GPUWHY_TEST_NCU"))

    def flags(*extra):
        return " ".join(plan.make(asdict(Job(["true"], "ncu", list(extra), True)), str(tmp_path)).prefix)

    assert "--clock-control none" in flags()
    assert flags("--clock-control=base").count("--clock-control") == 1
