import json
import re
import shlex

import pytest

from gpuwhy.cli.arguments import parser
from gpuwhy.model.units import MS
from tests.support import kineto, texts
from tests.support.optional import ROOT
from tests.support.programs import loop


@pytest.fixture
def runs(saved):
    """In the second, three frames of 300 take three times as long."""

    def frames(spikes):
        return saved(
            loop(lambda p, index: (p.launch("k", (60 if index in spikes else 20) * MS), p.sync()), 300)
        )

    return frames(()), frames((50, 150, 250))


@pytest.mark.parametrize(
    ("measure", "code"), [("mean", 0), ("median", 0), ("p99", 1), ("max", 1), ("energy", 2), ("memory", 2)]
)
def test_a_gate_on_each_measure(cli, runs, measure, code):
    assert cli("compare", *runs, "--fail-above", "5%", "--on", measure).code == code
    limit = {"energy": "1J", "memory": "1GB"}.get(measure, "33ms")
    assert cli("check", runs[1], "--max", f"{measure}={limit}").code == code
    assert cli("check", runs[0], "--max", f"{measure}={limit}").code == (2 if code == 2 else 0)


def test_check_gives_each_result(cli, runs):
    found = json.loads(cli("check", runs[1], "--max", "median=21ms", "--max", "max=0.05s", "--json").out)
    assert [(each["passed"], round(each["value"] / MS)) for each in found["checks"]] == [
        (True, 20),
        (False, 60),
    ]
    assert "needs one of the units" in cli("check", runs[0], "--max", "p99=33").err


def test_two_logs_of_a_board(cli, tmp_path):
    for name, ram in (("a", 1000), ("b", 1200)):
        lines = (f"03-04-2025 10:00:0{second} {texts.nano_line(ram=ram)}" for second in range(5))
        (tmp_path / name).write_text("".join(lines))
    logs = tmp_path / "a", tmp_path / "b"
    assert "mean power" in cli("compare", *logs).words
    codes = [
        cli("compare", *logs, "--fail-above", "5%", "--on", each).code
        for each in ("memory", "energy", "mean")
    ]
    assert codes == [1, 0, 2] and cli("check", logs[0], "--max", "energy=19J").code == 1


def test_a_brief_report_is_small_whatever_the_capture(cli, tmp_path):
    def body(step, _):
        for number in range(60):
            step.operator("aten::mm", f"kernel_{number}_{'é' * 3000}", 400)

    path = kineto.Steps(body).write(tmp_path / "trace.json")
    text = cli("report", path, "--json", "--brief").out
    found, whole = json.loads(text), json.loads(cli("report", path, "--json").out)
    assert len(text.encode()) < 20_000 and found["findings"][0]["id"] == whole["findings"][0]["id"]
    assert [found[key] for key in ("verdict", "time")] == [whole[key] for key in ("verdict", "time")]


def test_the_recipes_are_commands_that_we_take():
    text = "".join((ROOT / "docs" / name).read_text("utf-8") for name in ("jetson.md", "compare.md"))
    commands = re.findall(r"^ *(?:- run: )?gpuwhy (.*?)(?: +#.*)?$", text.replace("\\\n", ""), re.MULTILINE)
    assert len(commands) > 10
    for command in commands:
        parser().parse_args(shlex.split(command))


def test_the_recipe_for_ci(cli, runs, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    cli("save", runs[0], "-o", "baseline.gpuwhy"), cli("save", runs[1], "-o", "run.gpuwhy")
    gates = re.findall(r"- run: gpuwhy ((?:check|compare) .*)", (ROOT / "docs/compare.md").read_text("utf-8"))
    assert [cli(*shlex.split(each)).code for each in gates] == [1, 1] and (tmp_path / "summary.md").exists()
