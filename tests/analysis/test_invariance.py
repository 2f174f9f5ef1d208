"""The same run gets the same answer, and a planted fault is found."""

import random
from dataclasses import dataclass

import pytest
from hypothesis import given
from hypothesis import strategies as st

from gpuwhy.model.records import replace
from gpuwhy.model.units import MS, SECOND, US
from gpuwhy.simulate.program import Program
from tests.support.programs import loop


@dataclass(frozen=True)
class Plan:
    """A loop in which one cost is several times the others."""

    largest: str
    kernels: int
    passes: int
    range_name: str | None
    start_ns: int = 0
    stretch: float = 1.0
    prefix: str = "k"
    pid: int = 100
    delay_ns: int = 0

    def program(self):
        def ns(kind):
            return int(self.stretch * (6 * MS if kind == self.largest else 600 * US))

        def body(p, _):
            p.cpu(ns("host") + self.delay_ns)
            p.copy("HtoD", 12 * ns("copy"))
            for index in range(self.kernels):
                p.launch(f"{self.prefix}{index}", ns("kernel") // self.kernels)
            p.sync()

        return loop(body, self.passes, self.range_name, Program(pid=self.pid, now=self.start_ns))


plans = st.builds(
    Plan,
    largest=st.sampled_from(["host", "copy", "kernel"]),
    kernels=st.integers(2, 12),
    passes=st.integers(8, 30),
    range_name=st.sampled_from([None, "step", "part"]),
)


def answer(found):
    return found["bottleneck"]["kind"], found["findings"][0]["id"], found["ledger"]["entries"][0]["kind"]


def assert_same(changed, original, stretch=1.0):
    assert answer(changed) == answer(original)
    assert changed["iterations"]["median_ns"] == pytest.approx(
        stretch * original["iterations"]["median_ns"], rel=0.02
    )


@given(plans)
def test_the_loop_and_its_largest_cost_are_found(report, plan):
    found = report(plan.program())
    assert (found["iterations"]["count"], answer(found)[2]) == (plan.passes, plan.largest)
    assert found["findings"][0]["entry"] == found["ledger"]["entries"][0]["id"]


@given(
    plans,
    st.sampled_from(
        [
            {"start_ns": 100 * SECOND + 1},
            {"stretch": 1.5},
            {"prefix": "other"},
            {"pid": 4711},
            {"passes": 90},
            {"range_name": None},
        ]
    ),
)
def test_clock_names_ids_and_length_change_nothing(report, plan, change):
    changed = replace(plan, **change)
    assert_same(report(changed.program()), report(plan.program()), changed.stretch)


@given(plans)
def test_the_order_of_rows_changes_nothing(report, plan):
    program = plan.program()
    for rows in program.machine.tables.values():
        random.Random(0).shuffle(rows)
    assert_same(report(program), report(plan.program()))


@given(plans, st.booleans())
def test_a_long_start_changes_nothing(report, plan, is_in_cuda):
    program = replace(plan, start_ns=5 * SECOND).program()
    first = Program(program.machine)
    first.call("cudaFree", 4 * SECOND if is_in_cuda else US)
    assert_same(report(program), report(plan.program()))


@given(plans, st.booleans())
def test_a_thread_that_only_sleeps_or_polls_changes_nothing(report, plan, polls):
    program = plan.program()
    helper = Program(program.machine, tid=101)
    while helper.now < program.now - MS:
        if polls:
            helper.call("cudaEventQuery", 2 * US), helper.cpu(MS)
        else:
            helper.os_call("nanosleep", MS), helper.cpu(5 * US)
    assert_same(report(program), report(plan.program()))


@given(plans)
def test_a_planted_delay_on_the_host_is_found(report, plan):
    assert report(replace(plan, delay_ns=20 * MS).program())["bottleneck"]["kind"] == "host"
