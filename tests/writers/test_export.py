import gzip
import json
from collections import defaultdict
from decimal import Decimal

import polars as pl
import pytest
from hypothesis import given

from gpuwhy.model.units import MS
from tests.support.programs import machines, steady


@given(machines())
def test_perfetto_slices_nest_on_their_tracks_and_flows_join_them(capture, tmp_path, machine):
    opened = capture(machine)
    opened.export(tmp_path / "trace.json.gz")
    events = json.loads(gzip.decompress((tmp_path / "trace.json.gz").read_bytes()), parse_float=Decimal)[
        "traceEvents"
    ]
    slices, tracks = [each for each in events if each["ph"] == "X"], defaultdict(list)
    for each in sorted(slices, key=lambda each: (each["ts"], -each["dur"])):
        stack = tracks[each["pid"], each["tid"]]
        stack[:] = [end for end in stack if end > each["ts"]]
        assert each["ts"] >= 0
        assert not stack or each["ts"] + each["dur"] <= stack[-1]
        stack.append(each["ts"] + each["dur"])
    starts = {(each["pid"], each["tid"], each["ts"]) for each in slices}
    assert {(e["pid"], e["tid"], e["ts"]) for e in events if e["ph"] in "sf"} <= starts
    kernels = [each for each in slices if each["cat"] in ("gpuwhy.kernel", "gpuwhy.communication")]
    assert sum(each["dur"] for each in kernels) * 1000 == opened.report().kernels["total_ns"].sum()


@pytest.mark.parametrize(("name", "read"), [("e.parquet", pl.read_parquet), ("e.csv", pl.read_csv)])
def test_tables(cli, saved, tmp_path, name, read):
    path = saved(steady(kernel="=work"))
    assert cli("export", path, "-o", tmp_path / name).code == 0
    events = read(tmp_path / name)
    kernel = events.filter(category="kernel", iteration=3).row(0, named=True)
    assert (kernel["duration_ns"], kernel["grid"], kernel["simulated"]) == (2 * MS, "4096x1x1", True)
    assert kernel["name"] == ("'=work" if name.endswith("csv") else "=work")
    assert events["name"][kernel["parent"]] == "cudaLaunchKernel"
    cli("export", path, "-o", tmp_path / name, "--table", "kernels")
    assert read(tmp_path / name)["count"].to_list() == [12, 12]


def test_an_unknown_suffix_lists_the_choices(cli, saved, tmp_path):
    done = cli("export", saved(steady()), "-o", tmp_path / "out.txt")
    assert (done.code, ".parquet" in done.err, (tmp_path / "out.txt").exists()) == (2, True, False)


def test_a_report_displays_itself_in_a_notebook_as_text(capture):
    shown = capture(steady(kernel="a&b")).report()._repr_html_()
    assert "<table>" in shown
    assert "a&amp;b" in shown
