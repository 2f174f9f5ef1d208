"""The one place that puts durations, sizes, counts and names into words."""

import re

US = 1_000
MS = 1_000_000
SECOND = 1_000_000_000

UNKNOWN = "unknown"


def _scaled(value: float, units: tuple[tuple[float, str], ...], smallest: str) -> str:
    for factor, unit in units:
        scaled = value / factor
        if abs(scaled) >= 0.9995:
            digits = 0 if abs(scaled) >= 99.95 else 1 if abs(scaled) >= 9.995 else 2
            return f"{scaled:,.{digits}f} {unit}"
    return f"{value:.0f} {smallest}"


def duration(ns: float | None) -> str:
    return UNKNOWN if ns is None else _scaled(ns, ((SECOND, "s"), (MS, "ms"), (US, "µs")), "ns")


def size(size_bytes: float | None) -> str:
    if size_bytes is None:
        return UNKNOWN
    return _scaled(size_bytes, ((1e12, "TB"), (1e9, "GB"), (1e6, "MB"), (1e3, "kB")), "B")


def share(part: float, whole: float) -> float:
    return part / whole if whole else 0.0


def percent(part: float, whole: float = 1.0) -> str:
    value = 100 * share(part, whole)
    if 0 < value < 0.05:
        return "<0.1%"
    if 99.95 <= value < 100:
        return ">99.9%"
    return f"{value:.1f}%" if 0 < abs(value) < 9.95 or 99.5 <= value < 100 else f"{value:.0f}%"


def number(value: float) -> str:
    if value == int(value) or abs(value) >= 100:
        return f"{value:,.0f}"
    return f"{value:.3g}"


def counted(count: float, noun: str, plural: str | None = None) -> str:
    return f"{number(count)} {noun if count == 1 else plural or noun + 's'}"


def listed(items: list[str]) -> str:
    return " and ".join([", ".join(items[:-1]), items[-1]]) if len(items) > 1 else "".join(items)


def clipped(text: str, width: int = 60) -> str:
    return text if len(text) <= width else text[: width - 1] + "…"


def short_kernel_name(name: str) -> str:
    """A C++ signature without its return type, namespaces, templates and parameters."""
    bare = re.sub(r"^(void|std::enable_if<.*?>::type) ", "", name[:2000]).replace(
        "(anonymous namespace)::", ""
    )
    bare = bare.replace("<unnamed>::", "")
    function = re.split(r"[<(]", bare, maxsplit=1)[0].rsplit("::", 1)[-1].strip()
    if function in ("Kernel", "Kernel2", "kernel", "device_kernel") and "<" in bare:
        # CUTLASS wraps every kernel in one template, whose argument is the real name.
        scopes = re.split(r"[<>(,]", bare.split("<", 1)[1], maxsplit=1)[0].split("::")
        function = "::".join(scopes[-3:-1]) if scopes[-1].endswith("traits") else scopes[-1]
    return clipped(function or name)


_UNPRINTABLE = re.compile("[\x00-\x1f\x7f-\x9f\u2028\u2029\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


def printable(text: str) -> str:
    """Text whose control characters are spelled out, so that it cannot steer a terminal."""
    return _UNPRINTABLE.sub(lambda match: match[0].encode("unicode_escape").decode(), text)
