"""trtexec's log, from TensorRT 7 on."""

import re
from dataclasses import replace
from typing import Any

from gpuwhy.model.errors import MalformedError
from gpuwhy.model.facts import Engine, LayerFacts, Spread, Timing, joined_layers
from gpuwhy.model.trace import Device, Notice, Trace
from gpuwhy.model.units import MS
from gpuwhy.readers.text.lines import UnusableTextError, unread

FORMAT = "trtexec"
SIGN = re.compile(
    r"TensorRT\.trtexec|=== Performance summary ===|=== Profile \(\d+ iterations|\] GPU Compute\b|Avg\. Time ?\(ms\)"
    r"|Layers [Rr]unning on (DLA|GPU)|\[(Dla|Gpu)Layer\]|(?:Uns|not s)upported on DLA"
)
WORDS = (
    "trtexec",
    "=== P",
    "GPU Compute",
    "Avg. Time",
    "DLA",
    "Layer]",
)  # one of these is in any match of SIGN
_REFUSED = re.compile(r"Layer '(.+)' \((\w+)\): Unsupported on DLA|[Ll]ayer (.+?) is not supported on DLA")
_PREFIX = re.compile(r"^\s*(?:\[[\d/: -]+\]\s*)?(?:\[[IWVE]\]\s?)?(?:\[TRT\]\s?)?")
_REAL = r"\d{1,12}(?:[.,]\d+)?(?:e[+-]?\d\d?)?"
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


def nanoseconds(milliseconds: Any) -> int:
    value = float(milliseconds.replace(",", ".") if isinstance(milliseconds, str) else milliseconds) * MS
    if not 0 <= value < 2**60:
        raise ValueError(f"{milliseconds} ms")
    return round(value)


def precision_in(text: str) -> str | None:
    return next((name for pattern, name in _PRECISIONS if re.search(pattern, text, re.IGNORECASE)), None)


def _spread(text: str, *titles: str) -> Spread:
    """Since TensorRT 8 a line has all the figures. Before, each had its own line below the title."""
    block = re.search(
        rf"^(?:{'|'.join(titles)})(?:: (min = .*)|((?:\n(?:min|max|mean|median|percentile): .*)+))$",
        text,
        re.MULTILINE,
    )
    found = (re.search(pattern.format(_REAL), block[0]) if block else None for pattern in _FIGURES)
    return Spread(*(nanoseconds(each[1]) if each else None for each in found))


def _real(text: str) -> float:
    return float(text.replace(",", "."))


def _profile(lines: list[str], skipped: list[tuple[int, str]]) -> tuple[list[LayerFacts], float | None]:
    """The table of --dumpProfile, and for an excerpt its share of the time. From TensorRT 8.6 the name comes last."""
    rows, count, pattern, whole = list[re.Match[str]](), 0, None, None
    for number, line in enumerate(lines, 1):
        if begun := re.match(r"=== Profile \((\d{1,15}) iterations", line):
            count = int(begun[1])
        elif re.search(r"Time ?\(ms\) Avg", line):
            figures = rf"(?P<total>{_REAL}) (?P<mean>{_REAL}){f' {_REAL}' * ('Median' in line)} (?P<percent>{_REAL})"
            pattern = re.compile(
                rf"(?P<name>.+?) {figures}" if line.startswith("Layer") else rf"{figures} (?P<name>.+)"
            )
        elif pattern and line:
            row = pattern.fullmatch(line[:100_000])
            if (row and row["name"] == "Total") or line.startswith("&&&&"):
                pattern, whole = None, _real(row["total"]) if row else None
            elif row:
                rows.append(row)
            elif not line.startswith(("```", "==PROF", "...", "…")):
                skipped.append((number, line))
    if pattern:
        skipped.append((len(lines), "(the profile ends before its Total)"))
    total, mean, percent = (sum(_real(row[key]) for row in rows) for key in ("total", "mean", "percent"))
    count = count or max(round(min(total / (mean or 1), 1e15)), 1)
    is_excerpt = 0 < percent < max(99 - 0.05 * len(rows), 80)  # each row is rounded to a tenth
    is_excerpt &= not whole or abs(100 * total / whole - percent) < 1 + 0.05 * len(rows)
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


def read_log(raw: str) -> Trace:
    lines = [" ".join(_PREFIX.sub("", line).split()) for line in raw.split("\n")]
    text = "\n".join(filter(None, lines))

    def fact(pattern: str) -> str | None:
        found = re.search(pattern, text, re.MULTILINE)
        return found[1] if found else None

    if (
        len(re.findall(r"^Timing trace has|^=== Performance summary", text, re.MULTILINE)) > 2
        or text.count("=== Profile (") > 1
        or text.count("\nTiming trace has") > 1
    ):
        raise UnusableTextError(
            "holds more than one run of trtexec. Save each to a file, and use `gpuwhy compare`."
        )
    skipped: list[tuple[int, str]] = []
    try:
        count, rate = fact(r"^Timing trace has (\d{1,15}) queries"), fact(rf"^[Tt]hroughput: ({_REAL}) qps")
        # A paste of the summary alone lacks the count, of which the throughput was made.
        wall_s = fact(rf"^(?:Total Host Walltime|walltime): ({_REAL}) s")
        if rate and wall_s and not count:
            count = str(round(min(_real(rate) * _real(wall_s), 1e15)) or "")
        spreads = (
            _spread(text, "Latency", "Host [Ll]atency"),
            _spread(text, "Enqueue Time"),
            _spread(text, "GPU Compute Time", "GPU Compute"),
        )
        profiled, listed_share = _profile(lines, skipped)
        layers = joined_layers(profiled, _placed(text))
    except ValueError as error:
        raise MalformedError(f"it gives a time of {error}") from error
    timing = (
        Timing(int(count) if count else None, float(rate.replace(",", ".")) if rate else None, *spreads, True)
        if rate or spreads[2].mean_ns
        else None
    )
    wants_dla = bool(
        fact(r"^DLACore: (\d)") or _REFUSED.search(text) or any(each.device == "DLA" for each in layers)
    )
    if timing is None and not profiled and not (wants_dla and layers):
        error_line = re.search(r"\[E\] (.{1,200})", raw)
        why = error_line and f"it failed with {error_line[1]!r}"
        raise UnusableTextError(
            f"is a trtexec log without times: {why or 'it ends before any inference'}. Run it again."
        )
    batch = fact(r"^Batch: (\d{1,9})$") or fact(
        r"^(?:Created input|Input) binding for .* with dimensions (\d{1,9})x\d"
    )
    loaded = fact(r"^Load engine: (.+)")  # its build options were not those that the log lists
    name = loaded or fact(r"^Model: (.+)")
    command = fact(r"TensorRT\.trtexec .*?# (.*)") or ""
    engine = Engine(
        name=name and re.split(r"[\\/]", name)[-1],
        batch=int(batch) if batch else None,
        precision=None if loaded else fact(r"^Precision: (FP32\S*)$") or _asked_types(command),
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
    notices = [Notice("collected-metrics", said)] * replayed + unread(skipped)
    if re.search(r"^&&&& FAILED TensorRT", text, re.MULTILINE):
        notices.append(Notice("run-failed", "trtexec says that its run failed."))
    if listed_share:
        said = f"The rows of the profile add up to {listed_share:.1%} of an inference, so some are missing."
        notices.append(Notice("rows-missing", said))
    return Trace(engine=engine, devices=[device] if gpu else [], collected_metrics=replayed, notices=notices)
