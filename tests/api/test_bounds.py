"""Numbers that no program could mean are errors that give the bounds."""

import math
import urllib.error
import urllib.request

import pytest

import gpuwhy
from gpuwhy.viewer import server
from tests.support.programs import steady

ABSURD = [1e-300, 1e300, math.inf, math.nan, 0, -1]


@pytest.mark.parametrize("number", [*ABSURD, 10**30, "2"])
def test_a_factor_or_a_number_of_workers(capture, number):
    run = capture(steady())
    with pytest.raises(gpuwhy.GpuwhyError, match=r"from 0\.001 to"):
        run.whatif(speedup={"work": number})
    with pytest.raises(gpuwhy.GpuwhyError, match="whole number from 1"):
        run.whatif(workers={"work": number})


def test_factors_at_the_bounds_and_together(capture):
    run = capture(steady())
    slowest, fastest = (run.whatif(speedup={"work": each}) for each in (0.001, 10**9))
    assert slowest.predicted_ns == pytest.approx(2e9, rel=0.02) and fastest.predicted_ns < 100_000
    with pytest.raises(gpuwhy.GpuwhyError, match="Together"):
        run.whatif(speedup={"w*": 0.001, "wo*": 0.001})


@pytest.mark.parametrize("number", ABSURD)
def test_the_command_line_and_the_viewer(cli, saved, number):
    path = saved(steady())
    assert cli("whatif", path, "--speedup", f"work={number}").code == 2
    assert cli("compare", path, path, "--items", 1, number).code == 2
    serving = server.start([b""], predict=gpuwhy.open(path)._predictor(None))
    address = serving.url.replace("/?", f"/whatif?run=0&name=work&factor={str(number).replace('+', '')}&")
    with pytest.raises(urllib.error.HTTPError) as refused:
        urllib.request.build_opener(urllib.request.ProxyHandler({})).open(address)
    with refused.value, serving:
        assert refused.value.code == 400 and b"from 0.001 to" in refused.value.read()
        serving.shutdown()
