import json
import random
import re
import shlex

import pytest

from gpuwhy.cli.arguments import parser
from gpuwhy.model.units import MS
from gpuwhy.simulate.program import Program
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


def timed(times_ms, kernel="k", name="step", program=None):
    times = list(times_ms)
    return loop(lambda p, at: (p.launch(kernel, round(times[at] * MS)), p.sync()), len(times), name, program)


def noisy(mean_ms, count, seed):
    draw = random.Random(seed)
    return timed(mean_ms * draw.uniform(0.5, 1.5) for _ in range(count))


@pytest.mark.parametrize("measure", ["mean", "median"])
@pytest.mark.parametrize(
    ("after_ms", "count", "code"),
    [(10, 20, 2), (11.5, 20, 2), (30, 20, 1), (3, 20, 0), (10, 2000, 0), (11.5, 2000, 1)],
)
def test_a_change_is_held_against_its_noise(cli, saved, measure, after_ms, count, code):
    before, after = saved(noisy(10, count, 1)), saved(noisy(after_ms, count, 2))
    done = cli("compare", before, after, "--fail-above", "10%", "--on", measure)
    needed = re.search(r"About ([\d,]+) iterations would do", done.err)
    assert done.code == code and (code == 2) == bool(needed and int(needed[1].replace(",", "")) > count)


@pytest.mark.parametrize("measure", ["p99", "max"])
def test_a_long_tail_that_both_runs_have_does_not_decide(cli, saved, measure):
    def run(seed):
        draw = random.Random(seed)
        return saved(timed(2 + draw.expovariate(0.5) for _ in range(200)))

    runs = run(1), run(2)
    codes = [cli("compare", *pair, "--fail-above", "2%", "--on", measure).code for pair in (runs, runs[::-1])]
    assert codes == [2, 2]


def test_a_drift_that_both_runs_have_is_no_noise(cli, saved):
    before, same, slower = (saved(timed(factor * n for n in range(1, 60))) for factor in (1, 1.02, 1.08))
    assert [cli("compare", before, each, "--fail-above", "5%").code for each in (same, slower)] == [0, 1]


def test_a_budget_within_the_noise_of_the_mean(cli, saved):
    run = saved(timed([10, 14, 6, 13, 7, 10]))
    assert [cli("check", run, "--max", f"mean={ms}ms").code for ms in (9, 11, 20)] == [1, 2, 0]


def phases(**times_ms):
    p = Program()
    for kernel, ms in times_ms.items():
        timed([ms] * 20, kernel, f"{kernel} step", p).cpu(50 * MS)
    return p


@pytest.mark.parametrize(("second_ms", "code"), [(5, 0), (6.45, 1), (7.5, 1)])
def test_each_loop_is_held_against_itself_whichever_is_the_main_one(cli, saved, second_ms, code):
    pair = saved(phases(plain=7, tiled=5)), saved(phases(plain=7, tiled=second_ms))
    done = cli("compare", *pair, "--fail-above", "10%", "--json")
    found = json.loads(done.out)
    assert [(each["before_number"], each["after_number"]) for each in found["loops"]] == [(1, 1), (2, 2)]
    assert (done.code, found["change"]) == (code, 0)
    assert found["loops"][1]["change"] == pytest.approx(second_ms / 5 - 1, abs=0.005)
    assert ("tiled" in found["summary"]) == ("tiled" in done.err) == bool(code)
    assert cli("compare", *pair, "--fail-above", "10%", "--loop", "1").code == 0


def test_loops_that_are_reordered_new_gone_or_small(cli, saved):
    before = saved(phases(plain=7, tiled=5, small=0.5))
    afters = (
        phases(tiled=5, plain=7, small=0.5),
        phases(plain=7, tiled=5, small=0.8),
        phases(plain=7, tiled=5, small=0.5, new=9),
        phases(plain=7, small=0.5),
    )
    assert [cli("compare", before, saved(each), "--fail-above", "10%").code for each in afters] == [
        0,
        0,
        2,
        2,
    ]


def test_an_iteration_of_several_passes_is_not_held_against_one(cli, saved):
    def run(every):
        def body(p, _):
            for _ in range(every):
                p.launch("k", MS)
            p.copy("DtoH", 4, wait=True)

        return saved(loop(body, 120 // every, "step" if every > 1 else None))

    done = cli("compare", run(6), run(1), "--fail-above", "10%")
    assert done.code == 2 and "not the same thing" in done.err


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
