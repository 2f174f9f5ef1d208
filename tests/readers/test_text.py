import gzip
import io
import json
import os
import re
import subprocess

import pytest

import gpuwhy
from gpuwhy.model.units import MS
from gpuwhy.readers.text import paste
from tests.support import by, texts
from tests.support.optional import nsys, program, real, real_report


def totals(report, table):
    return {row.get("name") or row["kind"]: (row["count"], row["total_ns"]) for row in report[table]}


def notices(report):
    return {each["id"]: each["text"] for each in report["notices"]}


def regrouped(group, mark=".", size=3):
    def number(found):
        whole = re.sub(rf"(?<=\d)(?=(\d{{{size}}})+$)", group, found[1])
        return whole + (mark + found[2] if found[2] else "")

    return lambda text: re.sub(r"(?<= )(\d+)(?:\.(\d+))?(?= )", number, text)


PASTES = {
    "a prompt and fences": lambda text: f"me@box:~/app$ ./profile.sh\n```text\n{text}```\n...\n",
    "lost alignment": lambda text: re.sub(r" +", " ", text),
    "tabs": lambda text: re.sub(r"(?<=\S)  +", "\t", text),
    "quoted mail": lambda text: "> " + text.replace("\n", "\n> "),
    "double spacing": lambda text: text.replace("\n", "\r\n\r\n"),
    "fixed spaces": lambda text: text.replace("  ", "\xa0 "),
    "escaped": lambda text: text.replace("<", "&lt;").replace(">", "&gt;"),
    "commas": regrouped(","),
    "German": regrouped(".", ","),
    "French": regrouped("\u202f", ","),
    "spaces": regrouped(" ", ","),
    "Swiss": regrouped("'"),
    "fours": regrouped(",", size=4),
    "UTF-16": lambda text: text.encode("utf-16"),
    "UTF-16 without a mark": lambda text: text.encode("utf-16-le"),
}


@pytest.mark.parametrize("how", PASTES)
@pytest.mark.parametrize("name", ["NSYS", "OLD_NSYS", "NVPROF"])
def test_a_paste_reads_as_the_clean_text_does(pasted, name, how):
    text = getattr(texts, name)
    clean, changed = (pasted(each) | {"sources": None} for each in (text, PASTES[how](text)))
    assert clean["api"] and changed == clean


def test_a_summary_gives_one_time_costs_and_bounds_on_calls(pasted):
    report = pasted(texts.NSYS, iterations=23)
    assert totals(report, "kernels") == {"void conv<float, 3>(float *, int)": (2300, 575 * MS)}
    assert (report["transfers"][0]["kind"], report["transfers"][0]["bytes"]) == ("HtoD", 47_771_000)
    waits, free = by(report["waits"], "api"), by(report["calls_per_iteration"], "name")["cudaFree"]
    assert [wait["startup_ns"] for wait in waits.values()] == [1799 * MS, 0, 0]
    assert waits["cudaStreamSynchronize"]["waited_for_gpu_ns"] is None
    assert free["at_most_per_iteration"] == 18 and "at most 18 in each" in free["explanation"]
    assert report["findings"][0]["id"] == "startup" and "full capture" in notices(report)["summary-only"]


def test_old_nsys_gives_its_units_in_titles(pasted):
    report = pasted(texts.OLD_NSYS)
    assert (totals(report, "api"), totals(report, "os_calls")) == (
        {"cuMemcpyHtoD": (3, 6000)},
        {"poll": (1, 9000)},
    )
    assert report["transfers"][0]["bytes"] == 12 * 1024


@pytest.mark.parametrize(
    "text",
    [
        texts.NVPROF,
        texts.NVPROF_CSV,
        texts.NVPROF_CSV.replace(',"', ';"').replace(",", ";").replace("; int", ", int").replace(".", ","),
    ],
)
def test_nvprof_summaries(pasted, text):
    report = pasted(text)
    assert totals(report, "kernels") == {"scale(float*, int)": (4, 8 * MS)}
    assert (totals(report, "transfers"), totals(report, "api")) == (
        {"DtoH": (2, 2 * MS)},
        {"cudaMalloc": (3, 1500 * MS)},
    )


@pytest.mark.parametrize(
    "text",
    [
        texts.NVPROF_TRACE,
        re.sub(" +", " ", texts.NVPROF_TRACE),
        texts.NVPROF_TRACE + "\nRegs: Number of registers.\nSrcMemType: The type of source memory\n",
        texts.NSYS_TRACE,
    ],
)
def test_a_trace_becomes_a_timeline_with_its_waits(pasted, text):
    report = pasted(text)
    assert (report["time"]["compute"], report["time"]["copy"]) == (2 * MS, 100_000)
    assert by(report["waits"], "api")["cudaMemcpy"]["waited_for"][0]["name"] == "scale(float*, int)"
    assert report["transfers"][0]["pageable_count"] == 1 and report["notices"] == []


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("        424    1415094.3", "        42    1415094.3"),
        ("  3000000.0  cudaFree", ""),
        ("     20.0        600000000         24", "oops 24"),
    ],
)
def test_a_bad_line_is_counted_and_shown(pasted, old, new):
    report = pasted(texts.NSYS.replace(old, new))
    assert len(report["api"]) == 2 and re.search(r"1 line \(line [67]: ", notices(report)["unread-lines"])
    assert "80%" in notices(report)["rows-missing"]


@pytest.mark.parametrize(
    ("text", "said"),
    [
        (
            texts.NVPROF + texts.NVPROF.replace("8.0000ms         4", "6.0000ms         3"),
            "more than one run",
        ),
        ("Start Duration Name\n1.234ms 5.678ms cudaFree\n", "could be the decimal mark"),
        ("Collecting data...\nGenerating '/tmp/a.qdstrm'\n", "ends before its tables"),
        ("50.0 2000 2 1000.0 900 1100 cudaFree\n" * 2, "with its header"),
        ("&&&& RUNNING TensorRT.trtexec # x\n[E] no such engine\n", "no such engine"),
        ('[{"count": 1}, {"name": "a"}]', "not as trtexec writes it"),
        (b"NVR\0" + bytes(200), "ncu-report cannot read it|holds no kernels"),
    ],
)
def test_what_cannot_be_read_is_named(pasted, text, said):
    with pytest.raises(gpuwhy.CaptureError, match=said):
        pasted(text)


def test_standard_input_and_comparing_summaries(cli, monkeypatch, tmp_path):
    (tmp_path / "after.txt").write_text(texts.NVPROF.replace("8.0000ms         4", "6.0000ms         3"))
    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(texts.NVPROF.encode())))
    result = json.loads(cli("compare", "-", tmp_path / "after.txt", "--json").out)
    assert (result["before_ns"], result["after_ns"]) == (10 * MS, 8 * MS) and "no wall time" in result[
        "warnings"
    ][0]
    assert "no timeline" in cli("whatif", tmp_path / "after.txt").err


@pytest.mark.parametrize("version", [7, 10])
def test_a_trtexec_log(pasted, version):
    report = pasted(texts.trtexec_log(version=version))
    (network,) = report["networks"]
    expected = {
        "name": "net.onnx",
        "count": 1450,
        "per_second": 483.3,
        "batch": 4,
        "inference_ns": 2_200_000,
        "gpu_ns": 2 * MS,
    }
    assert network | expected == network and network["enqueue_median_ns"] == 500_000
    assert [(each["name"], each["total_ns"], each["share"]) for each in report["layers"]] == [
        ("conv 1", 15 * MS, 0.75),
        ("pool", 5 * MS, 0.25),
    ]
    assert report["findings"][0]["id"] == "gpu-bound" and "detailed" in notices(report)["no-layer-detail"]


def test_the_json_files_of_one_trtexec_run_join(pasted):
    layer = {
        "Name": "conv",
        "LayerType": "CaskConvolution",
        "Inputs": [{"Dimensions": [8, 3], "Format/Datatype": "Int8"}],
    }
    edges = {"startEnqMs": 0, "endEnqMs": 0.25, "startH2dMs": 0, "computeMs": 2, "latencyMs": 2.5}
    times = json.dumps([edges | {"endD2hMs": 2.5}, edges | {"endD2hMs": 5}])
    report = pasted(json.dumps({"Layers": [layer]}), texts.profile(conv=2), times)
    assert [(e["type"], e["precision"], e["total_ns"]) for e in report["layers"]] == [
        ("CaskConvolution", "INT8", 20 * MS)
    ]
    assert [(e["per_second"], e["enqueue_ns"], e["batch"]) for e in report["networks"]] == [(400, 250_000, 8)]
    with pytest.raises(gpuwhy.GpuwhyError, match="different runs"):
        pasted(texts.profile(conv=2), texts.profile(conv=1))


def test_system_memory_counts_as_dram_only_on_a_jetson(pasted):
    (jetson,), (desktop,) = (
        pasted(texts.NVPROF_METRICS.format(device=name))["kernel_metrics"]
        for name in ("NVIDIA Tegra X1", "Tesla V100")
    )
    assert (jetson["memory_bytes"], jetson["bytes_per_second"], jetson["bound"]) == (
        4 << 20,
        pytest.approx(20 * 2**30),
        "memory",
    )
    assert (jetson["flops_per_byte"], jetson["roof_flops_per_second"]) == (0.5, 12.8e9)
    assert (desktop["memory_bytes"], desktop["memory_share"], desktop["bound"]) == (None, None, None)


@pytest.mark.parametrize(
    ("compute", "memory", "bound"),
    [("85.5", "30", "compute"), ("20", "70", "memory"), ("20", "30", "latency"), ("n/a", "30", None)],
)
def test_the_csv_of_nsight_compute(pasted, compute, memory, bound):
    (row,) = pasted(texts.ncu_csv(compute, memory))["kernel_metrics"]
    assert (row["bound"], row["total_ns"], row["bytes_per_second"], row["occupancy"]) == (
        bound,
        1_000_500,
        100e9,
        None,
    )


def test_tegrastats_with_root_and_without_dates(pasted):
    report = pasted(
        "started\n"
        + texts.nano_line(gpu=0, emc=2, watts=2) * 10
        + texts.nano_line(gpu=90, emc=42, watts=8) * 10
        + "RAM 20"
    )
    expected = {
        "model": "Jetson Nano",
        "samples": 20,
        "gpu_percent_mean": 45,
        "cpu_percent_mean": 20,
        "power_watts_mean": 5,
        "temperature_max": 40,
    }
    assert report["board"] | expected == report["board"] and report["board"]["energy_joules"] is None
    assert (report["board"]["bytes_per_second"], report["board"]["peak_bytes_per_second"]) == (
        pytest.approx(0.2 * 25.6e9),
        25.6e9,
    )
    assert "1 line (line 22: 'RAM 20')" in notices(report)["unread-lines"]
    assert "1 line (line 1: 'started')" in notices(report)["other-lines"]


def test_tegrastats_with_dates_and_without_root(pasted):
    board = pasted("".join(texts.orin_line(f"12-31-2025 23:59:{second}") for second in (50, 50, 51, 51, 52)))[
        "board"
    ]
    expected = {
        "duration_ns": 2000 * MS,
        "power_watts_mean": 12,
        "energy_joules": 24,
        "cpu_percent_mean": 6,
        "cores_off": 2,
    }
    assert board | expected == board and board["memory_percent_mean"] is board["bytes_per_second"] is None


@pytest.mark.parametrize("style", ["column", "table", "csv", "tsv"])
def test_the_real_nsys_stats_agree_with_the_capture(pasted, tmp_path, style):
    (tmp_path / "copy.sqlite").write_bytes(real("windows_small")[0].read_bytes())
    for reports in ([], ["--report", "cuda_gpu_trace,cuda_api_trace,nvtx_pushpop_trace"]):
        report = pasted(
            subprocess.check_output([nsys(), "stats", "--format", style, *reports, tmp_path / "copy.sqlite"])
        )
        for table in ("api", "kernels", "transfers", "ranges"):
            assert totals(report, table) == totals(real_report("windows_small"), table)


@pytest.mark.parametrize(
    "options",
    [
        [],
        ["--csv"],
        ["--print-gpu-trace", "--print-api-trace"],
        ["--print-gpu-trace", "--print-api-trace", "--csv"],
    ],
)
def test_the_real_nvprof_text_agrees_with_the_capture(pasted, tmp_path, options):
    nvprof = program("nvprof", "GPUWHY_TEST_NVPROF")
    (tmp_path / "copy.nvvp").write_bytes(gzip.decompress(real("nano_tensorrt_yolo")[0].read_bytes()))
    env = os.environ | {"LD_LIBRARY_PATH": nvprof.removesuffix("bin/nvprof") + "lib"}
    report = pasted(
        subprocess.run(
            [nvprof, "-i", tmp_path / "copy.nvvp", *options], env=env, capture_output=True, check=True
        ).stderr
    )
    for table in ("kernels", "transfers", "ranges"):
        found, expected = (
            list(zip(*totals(each, table).values(), strict=True))
            for each in (report, real_report("nano_tensorrt_yolo"))
        )
        assert sum(found[0]) == sum(expected[0]) and sum(found[1]) == pytest.approx(
            sum(expected[1]), rel=0.005
        )
    assert "unread-lines" not in notices(report)


def test_a_long_log_read_in_pieces_gives_the_same_report(pasted, monkeypatch):
    log = "".join(texts.nano_line(gpu=n, watts=n % 9) for n in range(90)) + "cut\n" + texts.nano_line()
    whole = pasted(log)
    monkeypatch.setattr(paste, "PIECE_BYTES", 1000)
    assert pasted(log) | {"sources": []} == whole | {"sources": []}
    assert whole["board"]["samples"] == 91


def test_a_first_sample_with_an_odd_list_of_cores(pasted):
    assert (
        pasted(texts.nano_line().replace("10%@1479", "1%%@@%2%@3") + texts.nano_line())["board"]["cores"] == 4
    )


def test_a_cell_that_reads_like_a_heading_does_not_end_the_table(pasted):
    clean = texts.ncu_csv(20, 80).replace('"S"', '"Launch Statistics"')
    reversed_columns = "\n".join(
        ",".join(cell if "," in cell else cell.strip('"') for cell in re.findall(r'"[^"]*"', line)[::-1])
        for line in clean.splitlines()
    )
    assert pasted(reversed_columns)["kernel_metrics"] == pasted(clean)["kernel_metrics"]
    assert pasted(clean)["kernel_metrics"][0]["bound"] == "memory"
