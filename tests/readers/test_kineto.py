import json

import pytest

import gpuwhy
from gpuwhy.readers.chrome import stream
from tests.support import by, kineto
from tests.support.kineto import event


def read(*paths):
    found = gpuwhy.open(*paths).report().to_dict()
    del found["sources"]
    return found


def test_operators_stacks_and_steps(tmp_path):
    events = [*kineto.training(), event("gpu_user_annotation", "ProfilerStep#0", 1000, 9000, 7, 0)]
    found = read(kineto.write(tmp_path / "t.json", events))
    ranges = by(found["ranges"])
    assert (ranges["aten::mm"]["kind"], ranges["aten::mm"]["gpu_ns"]) == ("operator", 5_000_000)
    assert ranges["ProfilerStep#0"]["count"] == 1
    assert (found["iterations"]["count"], found["iterations"]["median_ns"]) == (5, 4_200_000)
    assert found["findings"][0]["locations"] == [
        {"file": "train.py", "line": 2, "function": "load", "by_name": False, "changed": False}
    ]


def test_the_categories_and_thread_ids_of_2021(tmp_path):
    events = [
        event("Operator", "aten::add", 0, 50, "1"),
        event("Operator", "my range", 0, 60, "1"),
        event("Runtime", "cudaLaunchKernel", 10, 5, "1", correlation=4),
        event("Kernel", "add", 20, 7, "stream 7", 0, correlation=4, device=0, stream=7),
        event(
            "Memcpy", "Memcpy HtoD (Pageable -> Device)", 30, 2, "stream 7", 0, bytes=10, device=0, stream=7
        ),
    ]
    found = read(kineto.write(tmp_path / "t.json", events))
    assert {r["name"]: (r["kind"], r["gpu_ns"]) for r in found["ranges"]} == {
        "aten::add": ("operator", 7000),
        "my range": ("user", 7000),
    }
    assert [(t["kind"], t["pageable_count"]) for t in found["transfers"]] == [("HtoD", 1)]


def test_nanoseconds_survive_an_epoch_in_microseconds(tmp_path):
    text = json.dumps({"traceEvents": [event("cpu_op", "a", "A", 0.001), event("cpu_op", "b", "B", 0.002)]})
    (tmp_path / "t.json").write_text(
        text.replace('"A"', "1712867402348628.001").replace('"B"', "1712867402348628.008")
    )
    assert read(tmp_path / "t.json")["window"]["end_ns"] == 9


def test_the_result_does_not_depend_on_where_the_stream_is_cut(tmp_path, monkeypatch):
    events = [*kineto.training(40), event("cpu_op", 'odd}, {"ph": name', 5, 1)]
    path = kineto.write(tmp_path / "t.json", events)
    whole = read(path)
    monkeypatch.setattr(stream, "PIECE_BYTES", 8000)
    assert read(path) == whole


def test_json_that_kineto_writes_wrongly_is_still_read(tmp_path):
    text = json.dumps({"traceEvents": [event("cpu_op", "NAME", 1, 2, occupancy="X")]}).encode()
    (tmp_path / "t.json").write_bytes(text.replace(b"NAME", b"C:\\work\\x.py \xff").replace(b'"X"}', b"inf}"))
    assert [r["name"] for r in read(tmp_path / "t.json")["ranges"]] == ["C:\\work\\x.py \ufffd"]


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_as_windows_saves_it(tmp_path, encoding):
    path = kineto.write(tmp_path / "t.json", kineto.training())
    (tmp_path / "w.json").write_text(path.read_text(), encoding, newline="\r\n")
    assert read(tmp_path / "w.json") == read(path)


def test_ranks_share_one_clock_and_keep_their_own_gpus(tmp_path):
    paths = [
        kineto.write(
            tmp_path / f"{rank}.json", kineto.training(start=500 * rank), distributedInfo={"rank": rank}
        )
        for rank in (0, 1)
    ]
    found = read(*paths)
    assert [device["busy_ns"] for device in found["devices"]] == [5_000_000, 5_000_000]
    assert found["window"]["end_ns"] == read(paths[0])["window"]["end_ns"] + 500_000
    assert {thread["rank"] for thread in found["threads"]} == {0, 1}


@pytest.mark.parametrize("rewritten", [float, str])
def test_whole_numbers_that_another_tool_rewrote(tmp_path, rewritten):
    facts = {"deviceProperties": [{"id": 0, "name": "A100"}], "distributedInfo": {"rank": 3}}
    path = kineto.write(tmp_path / "t.json", kineto.training(), **facts)
    expected = gpuwhy.open(path).report().to_dict()
    path.write_text(json.dumps(json.loads(path.read_text(), parse_int=rewritten)))
    assert gpuwhy.open(path).report().to_dict() == expected


@pytest.mark.parametrize(
    ("name", "profilers_ns"), [("Buffer Flush", 2_000_000), ("Lazy Function Loading", 0), ("Unrecognized", 0)]
)
def test_overhead_is_the_profilers_only_where_its_name_says_so(tmp_path, name, profilers_ns):
    events = [
        *kineto.launch("first", 0, 100, 1),
        event("overhead", name, 500, 2000, 0, -1),
        *kineto.launch("second", 3000, 100, 2),
    ]
    entries = read(kineto.write(tmp_path / "t.json", events))["ledger"]["entries"]
    tops = [each for each in entries if each["parent"] is None]
    assert sum(each["total_ns"] for each in tops if each["kind"] == "profiler") == profilers_ns
