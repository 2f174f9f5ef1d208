import random

import pytest

import gpuwhy
from gpuwhy.frameworks.signatures import common_key
from gpuwhy.model.units import MS
from gpuwhy.simulate.detector import detector
from gpuwhy.simulate.program import Program
from tests.support import nvprof
from tests.support.programs import loop, steady


def test_the_changed_kernel_is_named_and_counts_are_for_one_iteration(saved):
    found = gpuwhy.compare(saved(steady(2 * MS, count=10)), saved(steady(3 * MS, count=30)))
    assert (found.after_ns - found.before_ns, found.significant, found.warnings) == (MS, True, [])
    assert found.kernels.row(0) == ("work", 2 * MS, 3 * MS, MS, 1.0, 1.0)


def test_a_change_within_the_noise_is_called_that(saved):
    def noisy(seed):
        draw = random.Random(seed)
        return saved(loop(lambda p, _: (p.launch("k", draw.randint(4 * MS, 6 * MS)), p.sync()), 20))

    found = gpuwhy.compare(noisy(1), noisy(2))
    assert found.significant is False
    assert "within the noise" in found.summary


def test_a_wait_that_only_moved(saved):
    found = gpuwhy.compare(saved(detector()), saved(detector(synchronize=False)))
    assert found.moved.row(0)[:2] == ("cudaStreamSynchronize", "cudaFreeHost")
    assert abs(found.change) < 0.001


def test_other_devices_and_programs_get_warnings(saved):
    other = steady(kernel="unrelated")
    other.machine.gpu_name = "Another GPU"
    first, second = gpuwhy.compare(saved(steady()), saved(other)).warnings
    assert "different devices" in first
    assert "unrelated programs" in second


def test_across_formats(saved, tmp_path):
    p = Program()
    p.launch("add(float *, int)", 3 * MS)
    found = gpuwhy.compare(nvprof.write(tmp_path / "a.nvvp", nvprof.tables()), saved(p))
    assert found.kernels.select("before_ns", "after_ns").rows() == [(MS, 3 * MS)]


def test_demanglers_spell_one_kernel_differently():
    assert common_key("void <unnamed>::f<(int)4, (bool)1>(const T1 *)") == common_key(
        "void (anonymous namespace)::f<4, true>(float const*)"
    )
    assert common_key("void f<4>(int)") != common_key("void f<8>(int)")


@pytest.mark.parametrize(
    ("options", "code"),
    [
        ([], 0),
        (["--fail-above", "5%"], 1),
        (["--fail-above", "60%"], 0),
        (["--fail-above", "5%", "--items", 1, 4], 0),
    ],
)
def test_the_gate(cli, saved, options, code):
    done = cli("compare", saved(steady(2 * MS)), saved(steady(3 * MS)), *options)
    assert done.code == code
    assert ("items a second" in done.out) == ("--items" in options)
