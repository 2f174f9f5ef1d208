"""What Triton's perf_analyzer prints for each level of load. Its times are microseconds."""

import re
from collections.abc import Iterator

from gpuwhy.model.benchmarks import Benchmark, Step, StepRole, Tool
from gpuwhy.model.records import replace
from gpuwhy.model.trace import Notice, Trace
from gpuwhy.readers.text import benchmarks
from gpuwhy.readers.text.lines import Lines
from gpuwhy.readers.text.numbers import REAL, nanoseconds, real

_STEPS = {
    "overhead": StepRole.OVERHEAD,
    "queue": StepRole.QUEUE,
    "compute input": StepRole.COPY_IN,
    "compute infer": StepRole.NETWORK,
    "compute output": StepRole.COPY_OUT,
    "compute": StepRole.NETWORK,  # of an ensemble
    "cache hit/miss": StepRole.NETWORK,  # which includes the computing
}
_FIGURES = {
    key: re.compile(pattern, re.IGNORECASE)
    for key, pattern in {
        "level": rf"(Request (?:concurrency|rate): {REAL})(?: inference requests per second)?$",
        "count": r"Request count: (\d{1,12})$",
        "rate": rf"Throughput: ({REAL}) infer/sec$",
        "client": rf"Avg latency: ({REAL}) usec",
        "call": rf"Avg (?:gRPC|HTTP) time: ({REAL}) usec",
        "inferences": r"Inference count: (\d{1,12})$",
        "executions": r"Execution count: (\d{1,12})$",
        "server": rf"Avg request latency: ({REAL} usec(?: \(.*\))?)$",
    }.items()
}
_PART = re.compile(rf"(?i)({'|'.join(_STEPS)}) ({REAL}) usec")
_MEMBER = re.compile(r"(?i)(\S+), version:")
_CLOSING = re.compile(
    rf"(?i)(Concurrency|Request Rate): ({REAL}), throughput: ({REAL}) infer/sec, latency ({REAL}) usec"
)
_OTHER = re.compile(
    r"(?i)\*\*\* Measurement|Batch size:|Service Kind:|Using .*(mode|inference)|Measurement window|Latency limit|"
    r"Concurrency limit|Request Rate limit|Stabilizing using|Minimum number|Pass \[\d|"
    r"(Client|Server|Composing models):$|"
    r"p\d+ latency:|Avg (client overhead|send request rate)|(Successful request|Sequence|Cache hit|Cache miss) count|"
    r"Inferences/Second vs|Average Cache|Response Throughput|Server Prometheus|(Avg|Max|Total) GPU |GPU-\S+ :"
)
_DAMAGED = re.compile(r"(?i)Avg (request )?latency: \d|Concurrency: \d+, thr|Throughput: [\d.]+ inf")


def _figures(lines: Lines, closing: dict[str, Benchmark]) -> Iterator[tuple[int, str, str]]:
    """An ensemble's members have the server's figures again, under their names."""
    member = ""
    for number, line in lines.squeezed():
        found = next(
            ((key, figure[1]) for key, each in _FIGURES.items() if (figure := each.match(line))), None
        )
        if found:
            member = member if found[0] in ("inferences", "executions", "server") else ""
            if found[0] == "level":
                yield number, benchmarks.BEGINS, ""
            yield number, f"{found[0]} {member}".strip(), found[1]
        elif named := _MEMBER.match(line):
            member = named[1]
        elif row := _CLOSING.search(line):
            label = f"{row[1].lower()} {row[2]}"
            run = _level(label)
            closing[f"{label} {row[3]}"] = replace(
                run, per_second=real(row[3]), total_ns=nanoseconds(row[4], "us")
            )
        elif not _OTHER.match(line):
            lines.refuse(*[number] * bool(_DAMAGED.match(line)))
            continue
        lines.take(number)


def _level(label: str | None) -> Benchmark:
    at_once = real(label.split()[-1]) if label and label.startswith("concurrency") else None
    return Benchmark(Tool.PERF_ANALYZER, "request", label, concurrency=at_once, is_steady=True)


def _server(text: str) -> tuple[int, list[Step]]:
    parts = [
        Step(name.lower(), _STEPS[name.lower()], nanoseconds(us, "us")) for name, us in _PART.findall(text)
    ]
    return nanoseconds(text.split()[0], "us"), parts


def _run(figures: dict[str, str]) -> Benchmark:
    label = figures.get("level", "").lower().replace(":", "").replace("request concurrency", "concurrency")
    server_ns, steps = _server(figures["server"]) if "server" in figures else (None, [])
    members = [
        Step(
            key.partition(" ")[2],
            StepRole.NETWORK,
            sum(each.ns for each in _server(text)[1] if each.name.startswith("compute")),
        )
        for key, text in figures.items()
        if key.startswith("server ")
    ]
    steps = [replace(each, parts=members) if each.name == "compute" else each for each in steps]
    # With --percentile the client gives no mean latency, but the mean time of its calls is nearly that.
    client = figures.get("client") or figures.get("call")
    total_ns = nanoseconds(client, "us") if client else server_ns
    if steps and total_ns and server_ns and total_ns > server_ns:
        steps.append(Step("client and network", StepRole.TRANSPORT, total_ns - server_ns))
    inferences, executions = (int(figures.get(key, 0)) for key in ("inferences", "executions"))
    return replace(
        _level(label or None),
        count=int(figures["count"]) if "count" in figures else None,
        per_second=real(figures["rate"]) if "rate" in figures else None,
        total_ns=total_ns,
        server_ns=server_ns,
        steps=steps,
        batch=inferences / executions if inferences and executions else None,
    )


def read(lines: Lines) -> tuple[str, Trace] | None:
    closing: dict[str, Benchmark] = {}
    blocks = benchmarks.records(_figures(lines, closing))
    runs = [run for each in blocks if (run := _run(each.figures)).total_ns or run.per_second]
    rates = {each.per_second for each in runs}
    runs = [*(each for each in closing.values() if each.per_second not in rates), *runs]
    if len({each.concurrency for each in runs} - {None}) == len(runs):
        runs.sort(key=lambda each: each.concurrency or 0)
    notices = []
    if runs and not runs[-1].steps:
        text = "The server's line, `Avg request latency`, is missing. It divides the time, and perf_analyzer prints it."
        notices.append(Notice("rows-missing", text))
    return (Tool.PERF_ANALYZER, Trace(benchmarks=runs, notices=notices)) if runs else None
