"""trtexec's log, from TensorRT 7 on."""

import re
from statistics import fmean

from gpuwhy.model.benchmarks import Benchmark, Step, StepRole, Tool
from gpuwhy.model.facts import Engine, LayerFacts, Spread, Timing, joined_layers
from gpuwhy.model.records import replace
from gpuwhy.model.trace import Device, Notice, Trace
from gpuwhy.readers.text import benchmarks
from gpuwhy.readers.text.lines import Line, Lines, UnusableTextError, is_decoration
from gpuwhy.readers.text.numbers import REAL, nanoseconds, real

FORMAT = Tool.TRTEXEC
_SIGN = re.compile(
    r"(?i)TensorRT\.trtexec|=== Performance summary ===|=== Profile \(\d+ iterations|\] GPU Compute\b"
    r"|Avg\. Time ?\(ms\)"
    r"|Layers running on (DLA|GPU)|\[(Dla|Gpu)Layer\]|(?:Uns|not s)upported on DLA"
    r"|Throughput:\s+\S+\s+qps|runs\s+-\s+GPU\s+latency:|(?:GPU\s+Compute|Enqueue)\s+Time:\s+min"
)
_REFUSED = re.compile(r"Layer '(.+)' \((\w+)\): Unsupported on DLA|[Ll]ayer (.+?) is not supported on DLA")
# Whatever stands before the level is a date, or a log viewer's.
_PREFIX = re.compile(r"^(?:.{0,200}?\[[IWVE]\] ?)?(?:\[TRT\] ?)?")
_COMMAND = re.compile(r"\btrtexec(?:\.exe)? .*--\w.*|^--\w+(?:[= ].*)?$")
_BEGINS = re.compile(r"&&&& RUNNING|=== Model Options")
# Each of these stands once in a run.
_ONCE = re.compile(
    r"(?i)Timing trace has|=== Performance summary|Throughput(?=: \d)|=== Profile|"
    r"(?:Latency|Enqueue Time|H2D Latency|D2H Latency|GPU Compute Time)(?=: min)|(?:Host Latency|GPU Compute)$"
)
_AVERAGE = re.compile(
    rf"(?i)Average on \d+ runs - GPU latency: ({REAL}) ms - Host latency: ({REAL}) ms(?: \(.*?enqueue ({REAL}) ms)?"
)
_WHOLE = re.compile(
    rf"(?i)Throughput: {REAL} qps|[\w -]+: min = .*mean = {REAL} ms|{_AVERAGE.pattern.removeprefix('(?i)')}"
)
_FIGURE = re.compile(r"(?i)Throughput: \d|[\w -]+: min = |Average on \d")
_KNOWN = re.compile(
    r"(?i)&&&& |=== |Total (Host Walltime|GPU Compute Time|compute time):|walltime:|"
    r"(min|max|mean|median|percentile): \d|"
    r"(Host Latency|Enqueue Time|GPU Compute)$|Timing trace has|Warmup completed|Trace averages|\[(Gpu|Dla)Layer\]|"
    r"-* ?Layers running on|Layer\(\w+\): |Explanations of the"
)
_FIGURES = (
    r"mean(?: =|:) ({}) ms",
    r"median(?: =|:) ({}) ms",
    r"percentile(?:\(99%\) =|:) ({}) ms",
    r"max(?: =|:) ({}) ms",
)
_PRECISIONS = (
    ("int8", "INT8"),
    ("fp8", "FP8"),
    ("bf16|bfloat", "BF16"),
    ("fp16|half", "FP16"),
    ("fp32|float", "FP32"),
)


def precision_in(text: str) -> str | None:
    return next((name for pattern, name in _PRECISIONS if re.search(pattern, text, re.IGNORECASE)), None)


def _spread(text: str, *titles: str) -> Spread:
    """Since TensorRT 8 a line has all the figures. Before, each had its own line below the title."""
    block = re.search(
        rf"^(?:{'|'.join(titles)})(?:: (min = .*)|((?:\n(?:min|max|mean|median|percentile): .*)+))$",
        text,
        re.MULTILINE | re.IGNORECASE,
    )
    found = (
        re.search(pattern.format(REAL), block[0], re.IGNORECASE) if block else None for pattern in _FIGURES
    )
    return Spread(*(nanoseconds(each[1]) if each else None for each in found))


def _profile(run: list[Line], lines: Lines, notices: list[Notice]) -> tuple[list[LayerFacts], float | None]:
    """The table of --dumpProfile, and for an excerpt its share of the time. From TensorRT 8.6 the name comes last."""
    rows, count, pattern, whole = list[re.Match[str]](), 0, None, None
    seen: set[str] = set()
    for number, line in run:
        if begun := re.match(r"=== Profile \((\d{1,15}) iterations", line):
            count = int(begun[1])
        elif re.search(r"Time ?\(ms\) Avg", line):
            figures = (
                rf"(?P<total>{REAL}) (?P<mean>{REAL}){f' {REAL}' * ('Median' in line)} (?P<percent>{REAL})"
            )
            pattern = re.compile(
                rf"(?P<name>.+?) {figures}" if line.startswith("Layer") else rf"{figures} (?P<name>.+)"
            )
            lines.take(number)
        elif pattern and line:
            row = pattern.fullmatch(line[:100_000])
            if (row and row["name"] == "Total") or line.startswith("&&&&"):
                pattern, whole = None, real(row["total"]) if row else None
            elif row and row[0] not in seen:
                rows.append(row)
                seen.add(row[0])
            elif not (row or line.startswith("==PROF") or is_decoration(line)):
                lines.refuse(*[number] * bool(re.search(rf"{REAL} {REAL}", line)))
                continue
            lines.take(number)
    total, mean, percent = (sum(real(row[key]) for row in rows) for key in ("total", "mean", "percent"))
    count = count or max(round(min(total / (mean or 1), 1e15)), 1)
    is_excerpt = 0 < percent < max(99 - 0.05 * len(rows), 80)  # each row is rounded to a tenth
    is_excerpt &= not whole or abs(100 * total / whole - percent) < 1 + 0.05 * len(rows)
    if is_excerpt:
        said = f"The rows of the profile add up to {percent / 100:.1%} of an inference, so some are missing."
        notices.append(Notice("rows-missing", said))
    elif pattern:
        notices.append(Notice("rows-missing", "The profile ends before its Total, so rows may be missing."))
    elif whole and abs(total - whole) > 0.01 * (whole + len(rows)):
        said = f"The rows of the profile add up to {total:,.2f} ms, and its Total is {whole:,.2f} ms."
        notices.append(Notice("parts-differ", said))
    return [
        LayerFacts(row["name"], count, nanoseconds(row["total"])) for row in rows
    ], percent / 100 if is_excerpt else None


def _placed(text: str) -> list[LayerFacts]:
    """What a build says about each layer: where it runs, and with --verbose its type."""
    typed = re.findall(r"^Layer\((\w+)\): (.+?), Tactic: \S+ (.*)", text, re.MULTILINE)
    described = [
        LayerFacts(
            name, type=kind, precision=precision_in(" ".join(re.findall(r"[\[(](\w+)[\[(]", rest)[:1]))
        )
        for kind, name, rest in typed
    ]
    placed = [
        LayerFacts(name, device=unit.upper())
        for unit, name in re.findall(r"^\[(Gpu|Dla)Layer\] (?:[A-Z_]+: )?(.*)", text, re.MULTILINE)
    ]
    # TensorRT 7 lists them on one line.
    for unit, names in re.findall(r"Layers running on (DLA|GPU):\n(?!-)(.*)", text):
        placed += (LayerFacts(name.strip(), device=unit) for name in re.findall(r"\{.*?\}|[^, ][^,]*", names))
    refused = {new or old: kind or None for new, kind, old in _REFUSED.findall(text)}
    placed = placed or [LayerFacts(name, type=kind, device="GPU") for name, kind in refused.items()]
    return joined_layers(described, placed)


def _asked_types(command: str) -> str | None:
    """From the command line, where a paste lacks the log's own list."""
    flags = re.findall(r"--(fp16|bf16|int8|fp8)\b", command.replace("--best", "--fp16 --int8"))
    return "+".join(["FP32", *dict.fromkeys(map(str.upper, flags))]) if flags else None


def _major_version(text: str) -> int | None:
    """8.6.1 is written v8601, and 10.3.0 v100300."""
    found = re.search(r"\[TensorRT v(\d)\d{3}\b|\[TensorRT v(\d\d)\d{4}\b|TensorRT version: (\d\d?)\.", text)
    return int(found[1] or found[2] or found[3]) if found else None


def _fact(pattern: str, text: str) -> str | None:
    found = re.search(pattern, text, re.MULTILINE)
    return found[1] if found else None


def _timing(text: str) -> Timing | None:
    count, rate = (
        _fact(r"^Timing trace has (\d{1,15}) queries", text),
        _fact(rf"(?i)^Throughput: ({REAL}) qps", text),
    )
    # A paste of the summary alone lacks the count, of which the throughput was made.
    wall_s = _fact(rf"(?i)^(?:Total Host Walltime|walltime): ({REAL}) s", text)
    traced_s = _fact(rf"^Timing trace has \d+ queries over ({REAL}) s", text)
    if count and traced_s and real(traced_s) and not rate and _AVERAGE.search(text):
        rate = f"{int(count) / real(traced_s):.6g}"
    if rate and wall_s and not count:
        count = str(round(min(real(rate) * real(wall_s), 1e15)) or "")
    gpu, inference, enqueue = (
        _spread(text, "GPU Compute Time", "GPU Compute"),
        _spread(text, "Latency", "Host Latency"),
        _spread(text, "Enqueue Time"),
    )
    if averages := _AVERAGE.findall(text):
        columns = ([nanoseconds(ms) for ms in column if ms] for column in zip(*averages, strict=True))
        gpu, inference, enqueue = (
            own if own.mean_ns or not times else Spread(round(fmean(times)), None)
            for own, times in zip((gpu, inference, enqueue), columns, strict=True)
        )
    if not (rate or gpu.mean_ns or inference.mean_ns):
        return None
    copies = (_spread(text, title).mean_ns for title in ("H2D Latency", "D2H Latency"))
    return Timing(
        int(count) if count else None,
        real(rate) or None if rate else None,
        inference,
        enqueue,
        gpu,
        True,
        *copies,
    )


def _runs(lines: Lines) -> list[list[Line]]:
    """It takes trtexec's lines, and refuses cut figures. A build without times belongs to the next run."""
    runs: list[list[Line]] = [[]]
    seen: dict[str, str] = {}
    for number, raw in lines.squeezed(100_000):
        line = _PREFIX.sub("", raw, count=1)
        once = _ONCE.match(line)
        key = once[0].lower() if once else "averages" if _AVERAGE.match(line) else None
        is_new = _BEGINS.match(line) or (_COMMAND.search(line) and not line.startswith("&&&&"))
        if key == "averages":
            is_new = bool(seen.keys() - {"averages", "timing trace has"})
        elif key in seen:
            # A title may come again with other figures below it. Figures that come again are a repeated line.
            is_new = seen[key] != line or not re.search(r"\d", line)
        if is_new and seen:
            runs.append([])
            seen = {}
        seen |= {key: line} if key else {}
        runs[-1].append((number, line))
        if _FIGURE.match(line) and not _WHOLE.match(line):
            lines.refuse(number)
        elif (
            line != raw
            or _FIGURE.match(line)
            or _KNOWN.match(line)
            or _COMMAND.search(line)
            or _REFUSED.search(line)
        ):
            lines.take(number)
    return runs


def _trace(run: list[Line], lines: Lines) -> Trace | None:
    """None if it has neither times nor a DLA's layers."""
    text, notices = "\n".join(line for _, line in run if line), list[Notice]()

    def fact(pattern: str) -> str | None:
        return _fact(pattern, text)

    timing, (profiled, listed_share) = _timing(text), _profile(run, lines, notices)
    layers = joined_layers(profiled, _placed(text))
    wants_dla = bool(
        fact(r"^DLACore: (\d)") or _REFUSED.search(text) or any(each.device == "DLA" for each in layers)
    )
    if timing is None and not profiled and not (wants_dla and layers):
        return None
    batch = fact(r"^Batch: (\d{1,9})$") or fact(
        r"^(?:Created input|Input) binding for .* with dimensions (\d{1,9})x\d"
    )
    # The build options of a loaded engine were not those that the log lists.
    loaded = fact(r"^Load engine: (.+)") or fact(r"--loadEngine=(\S+)")
    name = loaded or fact(r"^Model: (.+)") or fact(r"--onnx=(\S+)")
    command = " ".join(found[0] for _, line in run if (found := _COMMAND.search(line)))
    engine = Engine(
        name=name and re.split(r"[\\/]", name)[-1],
        batch=int(batch) if batch else None,
        precision=_asked_types(command)
        if loaded
        else fact(r"^Precision: (FP32\S*)$") or _asked_types(command),
        wants_dla=wants_dla,
        listed_share=listed_share,
        timing=timing,
        layers=layers,
        version=_major_version(text),
        is_graphed="--useCudaGraph" in command or fact(r"^CUDA Graph: (Enabled)") is not None,
    )
    gpu, major, sms = (
        fact(r"^Selected Device: (.+)"),
        fact(r"^Compute Capability: (\d\d?\.\d)"),
        fact(r"^SMs: (\d{1,5})$"),
    )
    device = Device(0, gpu or "", sm_count=int(sms) if sms else None)
    device = replace(device, compute_major=int(major[:-2]), compute_minor=int(major[-1])) if major else device
    replayed = bool(
        re.search(r"^==PROF== Profiling|==\d+== Some kernel\(s\) will be replayed", text, re.MULTILINE)
    )
    said = "trtexec ran under a profiler that replays kernels, so these times are not real. Run it alone."
    notices += [Notice("collected-metrics", said)] * replayed
    if re.search(r"^&&&& FAILED TensorRT", text, re.MULTILINE):
        notices.append(Notice("run-failed", "trtexec says that its run failed."))
    if (
        timing
        and timing.gpu.mean_ns
        and timing.inference.mean_ns
        and (timing.to_device_ns or timing.to_host_ns)
    ):
        notices += benchmarks.check_sums([_summed_up(engine, None)])
    return Trace(engine=engine, devices=[device] if gpu else [], collected_metrics=replayed, notices=notices)


def _summed_up(engine: Engine, label: str | None) -> Benchmark:
    timing = engine.timing
    if timing is None:
        layers_ns = sum((each.total_ns or 0) // (each.count or 1) for each in engine.layers)
        return Benchmark(FORMAT, "inference", label, total_ns=layers_ns or None, is_steady=True)
    parts = (
        ("the input's copy", StepRole.COPY_IN, timing.to_device_ns),
        ("the GPU", StepRole.NETWORK, timing.gpu.mean_ns),
        ("the output's copy", StepRole.COPY_OUT, timing.to_host_ns),
    )
    return Benchmark(
        FORMAT,
        "inference",
        label,
        count=timing.count,
        per_second=timing.per_second,
        total_ns=timing.inference.mean_ns or timing.gpu.mean_ns,
        enqueue_ns=timing.enqueue.mean_ns,
        steps=[Step(name, role, ns) for name, role, ns in parts if ns is not None],
        is_steady=True,
        batch=engine.batch,
    )


def read(lines: Lines) -> tuple[str, Trace] | None:
    if not _SIGN.search(lines.text):
        return None
    runs = [(run, trace) for run in _runs(lines) if (trace := _trace(run, lines))]
    if not runs:
        error_line = re.search(r"\[E\] (.{1,200})", lines.text)
        why = (
            f"it failed with {error_line[1]!r}. Run it again"
            if error_line
            else "it ends before any inference. Paste its end too"
        )
        raise UnusableTextError(f"is a trtexec log without times: {why}.")
    summed = []
    for run, trace in runs if len(runs) > 1 else ():
        engine = trace.engine or Engine()
        first = next(
            (
                number
                for number, line in run
                if _BEGINS.match(line) or _ONCE.match(line) or _FIGURE.match(line)
            ),
            run[0][0],
        )
        summed.append(
            _summed_up(
                engine,
                lines.title_above(first) or ", ".join(filter(None, (engine.name, engine.precision))) or None,
            )
        )
    return FORMAT, replace(runs[-1][1], benchmarks=summed)
