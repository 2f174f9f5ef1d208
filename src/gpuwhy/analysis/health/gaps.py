"""What a capture lacks or gets wrong."""

from collections.abc import Iterator

from gpuwhy.analysis.gpu.activity import Activity
from gpuwhy.analysis.gpu.blockers import ROUNDING_NS
from gpuwhy.analysis.gpu.partition import Partition
from gpuwhy.analysis.health.records import Losses
from gpuwhy.analysis.operators.networks import Networks
from gpuwhy.analysis.summary import totals
from gpuwhy.model.arrays import distinct
from gpuwhy.model.explanations import Coverage, MissingData
from gpuwhy.model.meaning import SUBMITS, CallKind, Role
from gpuwhy.model.networks import Layer
from gpuwhy.model.trace import Content

NAMED = 3
_FACTS = Content.SUMMARY | Content.ENGINE | Content.COUNTERS | Content.BOARD | Content.BENCHMARK


def _lacks(activity: Activity, networks: Networks, layers: list[Layer]) -> Iterator[MissingData]:
    trace = activity.trace
    if trace.holds(Content.COUNTERS) and trace.collected_metrics:
        pass  # the kernels were replayed, so no timeline would mean much
    elif not trace.holds(Content.TIMELINE) and trace.holds(_FACTS):
        if trace.holds(Content.SUMMARY) and not (trace.collected_metrics or trace.flow):
            yield MissingData.TIMELINE
        if totals.lacks_graph_kernels(trace):
            yield MissingData.GRAPH_KERNELS
    elif not trace.holds(Content.CUDA):
        yield MissingData.CUDA
    elif not trace.holds(Content.GPU_WORK) and activity.of_kind(SUBMITS).any():
        yield MissingData.GPU_WORK
    elif not trace.holds(Content.CALLS):
        yield MissingData.CALLS
    if networks.engines and not layers:
        yield MissingData.LAYERS
    elif layers and all(each.type in (None, trace.meaning.ranges[each.name].layer_type) for each in layers):
        yield MissingData.LAYER_DETAIL


def coverage(
    activity: Activity,
    losses: Losses,
    partition: Partition,
    networks: Networks,
    possible_dla_ns: int,
    wanted_iterations: int | None,
    found_iterations: int | None,
) -> Coverage:
    trace, early = activity.trace, activity.early_by
    ranges, timing = trace.ranges, trace.engine and trace.engine.timing
    engines = {each.name for each in networks.engines}
    layers = [each for each in networks.layers if each.network in engines]
    launched = ~activity.is_migration
    can_be_linked = trace.holds(Content.CALLS) and not (
        trace.holds(Content.COUNTERS) and trace.collected_metrics
    )
    return Coverage(
        lacks=list(_lacks(activity, networks, layers)),
        unlinked_work=int((launched & (activity.launcher < 0)).sum()) if can_be_linked else 0,
        launched_work=int(launched.sum()),
        lost_launches=int((losses.stand_in >= 0).sum()),
        lost_work=len(losses.launches),
        launches=int(activity.of_kind([CallKind.LAUNCH]).sum()),
        lead_in_ns=partition.lead_in.total,
        has_dla_wait=any(Role.DLA_WAIT in trace.meaning.ranges[each.name].roles for each in layers),
        has_warmup_runs=bool(timing and not timing.is_steady),
        possible_dla_ns=possible_dla_ns,
        unclosed=int(ranges.unclosed.sum()),
        unclosed_names=[trace.names[name] for name in distinct(ranges.name[ranges.unclosed])[:NAMED]],
        early_work=len(early) if early.max(initial=0) > ROUNDING_NS else 0,
        early_by_ns=int(early.max(initial=0)),
        wanted_iterations=wanted_iterations if trace.holds(Content.TIMELINE) else None,
        found_iterations=found_iterations,
    )
