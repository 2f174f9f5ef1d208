"""What a report says of a capture that was read in pieces."""

from gpuwhy.model.pieces import Stretch
from gpuwhy.model.report import Sample
from gpuwhy.model.trace import Notice
from gpuwhy.model.units import SECOND, percent, size

MOSTLY = 0.8
EVENT_BYTES = 250


def _seconds(stretch: Sample | Stretch) -> tuple[str, str]:
    digits = max(11 - len(str(stretch.end_ns - stretch.start_ns)), 0)  # two that tell its edges apart
    return f"{stretch.start_ns / SECOND:.{digits}f}", f"{stretch.end_ns / SECOND:.{digits}f}"


def span(stretch: Sample | Stretch) -> str:
    return "from {} s to {} s".format(*_seconds(stretch))


def _like(sample: Sample, is_of_loop: bool) -> str:
    return f"{percent(sample.like_share)} of the {'loop' if is_of_loop else 'run'}"


def caution(sample: Sample, is_of_loop: bool) -> list[str]:
    """For the verdict."""
    if sample.like_share >= MOSTLY:
        return []
    return [
        f"The run was diagnosed {span(sample)}, and only {_like(sample, is_of_loop)} is like that stretch."
    ]


def notice(sample: Sample, is_of_loop: bool, unlike: Stretch | None) -> Notice:
    text = (
        f"These {sample.events:,} events were read in {sample.pieces:,} pieces. Totals, the time and the iterations "
        "count every event, and a table's medians are estimates. The findings, stages, layers and operators, and "
        f"the counts in them, are {span(sample)}; {_like(sample, is_of_loop)} is like that stretch."
    )
    if unlike:
        text += " `gpuwhy view --window {}s:{}s` diagnoses the longest that is not.".format(*_seconds(unlike))
    return Notice("in-pieces", text)


def doubts(sample: Sample, may_miss_loop: bool, lags: bool) -> list[Notice]:
    at_once = f"GPUWHY_MAX_EVENTS={sample.events} analyses it at once, in about {size(sample.events * EVENT_BYTES)}."
    loop = f"A loop can be missed or mistimed if a piece holds only a few of its iterations. {at_once}"
    lag = (
        "The GPU runs more than a piece behind the CPU, so iterations can be missed, and ranges and waits can lack "
        f"some of their GPU time. {at_once}"
    )
    return [Notice("gpu-lags", lag)] if lags else [Notice("long-iterations", loop)] if may_miss_loop else []


def found_in(stretch: Stretch) -> str:
    return f"It was found {span(stretch)}; other parts of the run may have more."


def replayed(stretch: Stretch, like_share: float) -> str:
    return (
        f"This is a replay of the stretch {span(stretch)}. The run's times apply it to the {percent(like_share)} "
        "of the run that is like that stretch."
    )


def only(stretch: Stretch) -> str:
    return f"Only {span(stretch)}:"
