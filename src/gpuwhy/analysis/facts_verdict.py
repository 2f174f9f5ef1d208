"""The verdict on a capture without a timeline."""

from gpuwhy.analysis.gpu.wait_totals import work_in_words
from gpuwhy.analysis.layer_names import waits_for_dla
from gpuwhy.analysis.run import Run
from gpuwhy.analysis.summary import totals
from gpuwhy.frameworks.cuda import call_kind
from gpuwhy.model.insights import Board, KernelMetrics, Layer, Network
from gpuwhy.model.meaning import SYNCS
from gpuwhy.model.units import SECOND, clipped, counted, duration, number, percent, short_kernel_name, size

BUSY_SHARE = 0.8  # trtexec warns of a slow enqueue from the same share of the GPU's time
_BOUNDS = {
    "memory": "is bound by memory",
    "compute": "is bound by arithmetic",
    "latency": "is bound by latency, with neither memory nor arithmetic busy",
}


def is_enqueue_bound(network: Network) -> bool:
    enqueue, gpu = network.enqueue_median_ns or network.enqueue_ns, network.gpu_median_ns or network.gpu_ns
    return bool(enqueue and gpu and enqueue >= BUSY_SHARE * gpu)


def gpu_share(network: Network) -> float | None:
    return network.gpu_ns * network.per_second / SECOND if network.gpu_ns and network.per_second else None


def of_engine(network: Network, layers: list[Layer], is_real: bool) -> str:
    if not is_real:
        return (
            "These times are not real: a profiler replayed every kernel, which made an "
            f"inference take {duration(network.gpu_ns)}."
        )
    top = layers[0] if layers and layers[0].share else None
    longest = (
        f" The longest layer is '{clipped(top.name, 50)}', with {percent(top.share or 0)}." if top else ""
    )
    if top and waits_for_dla(top.name):
        longest = f" Waiting for the DLA's output takes {percent(top.share or 0)} of that."
    if network.per_second is None:
        if network.gpu_ns is None:
            return f"This lists {counted(len(layers), 'layer')}, without times. Add the --exportProfile file."
        return (
            f"An inference takes {duration(network.gpu_ns)}"
            + f" in {counted(len(layers), 'layer')}" * bool(layers)
            + f".{longest}"
        )
    busy = gpu_share(network) or 0
    limit = (
        "Enqueueing is the limit"
        if is_enqueue_bound(network)
        else "The GPU is the limit"
        if busy >= BUSY_SHARE
        else f"The GPU computes only {percent(busy)} of the time"
    )
    times = (
        f"{duration(network.gpu_ns)} on the GPU and "
        f"{duration(network.enqueue_ns or network.enqueue_median_ns)} to enqueue"
    )
    return f"{limit}: {number(network.per_second)} inferences a second, each {times}.{longest}"


def of_kernels(rows: list[KernelMetrics]) -> str:
    top = rows[0]
    which = (
        f"The {'longest' if top.total_ns else 'first'} of {len(rows):,} kernels, {short_kernel_name(top.name)},"
        if len(rows) > 1
        else short_kernel_name(top.name)
    )
    moves = (
        "Its memory bandwidth is unknown."
        if top.bytes_per_second is None
        else f"It moves {size(top.bytes_per_second)}/s"
    )
    if top.bytes_per_second is not None:
        peak = top.peak_bytes_per_second
        moves += (
            f", {percent(top.bytes_per_second, peak)} of the memory's peak of {size(peak)}/s."
            if peak
            else "."
        )
    return (
        f"{which} {_BOUNDS.get(top.bound or '', 'lacks the counters that would say what bounds it')}. {moves}"
    )


def of_board(board: Board) -> str:
    over = f" over {duration(board.duration_ns)}" if board.duration_ns else ""
    loads = f"the GPU averages {percent((board.gpu_percent_mean or 0) / 100)} load"
    loads += "" if board.cpu_percent_mean is None else f" and the CPU {percent(board.cpu_percent_mean / 100)}"
    loads += "" if board.power_watts_mean is None else f", at {number(board.power_watts_mean)} W"
    return f"In {counted(board.samples, 'sample')}{over}, {loads}. This is the whole board, not one program."


def of_totals(run: Run) -> str:
    work, waits = totals.gpu_work(run.trace), totals.waits(run.trace)
    gpu_ns, (passes, noun) = sum(each.total for each in work), totals.iteration_count(run)
    said = "This summary has no times of GPU work, so what the GPU did is unknown."
    if work:
        each = f" ({duration(gpu_ns / passes)} for each {noun})" if passes else ""
        said = (
            f"The GPU's work totals {duration(gpu_ns)}{each}, {percent(work[0].total, gpu_ns)} "
            f"of it on {work_in_words(work[0].name)}."
        )
    once = max(waits, key=lambda wait: wait.startup_ns, default=None)
    sync = next((wait for wait in waits if call_kind(wait.api) in SYNCS), None)
    if once and once.startup_ns and (sync is None or once.startup_ns > sync.total_ns):
        return f"{said} {once.api} is slow only once: {duration(once.startup_ns)} of it looks like initialisation."
    if sync and work:
        cause = (
            "which that work can account for"
            if sync.total_ns <= 1.1 * gpu_ns
            else "more than that work can account for on one thread"
        )
        return f"{said} {sync.api} waits {duration(sync.total_ns)}, {cause}."
    return said
