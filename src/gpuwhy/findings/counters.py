"""A kernel's first cause in words: the claim, its evidence and its remedy."""

from collections.abc import Callable
from pathlib import PureWindowsPath

from gpuwhy.analysis.gpu.kernel_metrics import share_of
from gpuwhy.findings.rule import Diagnosis, Estimate
from gpuwhy.model import shares
from gpuwhy.model.counters import LIMITS, Cause, Signal
from gpuwhy.model.kernel_metrics import KernelMetrics
from gpuwhy.model.records import replace
from gpuwhy.model.report import Location, SavingKind
from gpuwhy.model.trace import Trace
from gpuwhy.model.units import counted, listed, number, percent, share

RECORDS_ALL = "`ncu --set full --import-source yes` on a program built with `-lineinfo`"
OF_LAUNCH = (Cause.SMALL_GRID, Cause.SMALL_BLOCKS)
OF_MEMORY = (Cause.DEVICE_MEMORY, Cause.ON_CHIP_MEMORY, Cause.UNCOALESCED, Cause.BANK_CONFLICTS, Cause.SPILLS)
_CLAIMS = {
    Cause.UNCOALESCED: "is held back by accesses to global memory that are not coalesced",
    Cause.BANK_CONFLICTS: "is held back by bank conflicts in shared memory",
    Cause.ATOMICS: "is held back by atomic operations",
    Cause.DIVERGENCE: "leaves many threads of each warp idle",
    Cause.BARRIERS: "waits at barriers",
    Cause.SPILLS: "keeps data in local memory",
    Cause.FP64: "computes in 64 bits on a GPU that is slow at that",
    Cause.SMALL_GRID: "is launched with too few threads to fill the GPU",
    Cause.SMALL_BLOCKS: "is launched with too few threads to fill a warp",
    Cause.OCCUPANCY: "has too few warps on a multiprocessor to hide their waits",
    Cause.LATENCY: "is bound by latency",
    Cause.DEVICE_MEMORY: "is bound by the bandwidth of DRAM",
    Cause.ON_CHIP_MEMORY: "is bound by loads and stores on the chip",
    Cause.COMPUTE: "is bound by arithmetic",
    Cause.NO_TENSOR_CORES: "leaves the tensor cores unused",
    Cause.DEBUG_BUILD: "looks like a debug build",
}
_REMEDIES = {
    Cause.UNCOALESCED: (
        "Make neighbouring threads use neighbouring addresses: let threadIdx.x run along the last index, or "
        "pass the data through a tile in shared memory."
    ),
    Cause.BANK_CONFLICTS: (
        "Pad the rows of the shared array, or swizzle its index, so that a warp's threads use different "
        "banks."
    ),
    Cause.ATOMICS: "Add up within each warp or block first, and make one atomic call for each.",
    Cause.DIVERGENCE: (
        "Give the threads of a warp the same branch and as many passes: sort or compact the work."
    ),
    Cause.BARRIERS: (
        "Do more between barriers, use warp shuffles for the last steps, or make the blocks smaller."
    ),
    Cause.SPILLS: (
        "Index arrays only by constants, in unrolled loops, so that they stay in registers. If `-Xptxas -v` "
        "reports spills, allow more registers or keep fewer values."
    ),
    Cause.FP64: ("If 32 bits are enough, use float, write constants as 1.0f, and call sqrtf and its like."),
    Cause.SMALL_GRID: (
        "Launch several blocks for each multiprocessor: give each thread less to do, or each launch more."
    ),
    Cause.SMALL_BLOCKS: "Launch blocks of 128 to 256 threads.",
    Cause.LATENCY: (
        "Give each thread several independent loads before it uses one, and keep what it uses again in "
        "registers or shared memory."
    ),
    Cause.DEVICE_MEMORY: (
        "Move fewer bytes: fuse it with its neighbours so that data is read once, or use a smaller type."
    ),
    Cause.ON_CHIP_MEMORY: (
        "DRAM has room. Load less often: keep reused values in registers by computing several results in each"
        " thread, and use wider loads such as float4."
    ),
    Cause.COMPUTE: "Do less arithmetic: hoist what does not change, or use a smaller type.",
    Cause.NO_TENSOR_CORES: "cuBLAS or CUTLASS would use the tensor cores.",
}
_FOR_ROOM = {
    Signal.ROOM_BY_REGISTERS: (
        "its registers",
        "Use fewer registers, with __launch_bounds__ or by splitting the kernel.",
    ),
    Signal.ROOM_BY_SHARED: ("its shared memory", "Use less shared memory in a block."),
    Signal.ROOM_BY_BLOCKS: ("its small blocks", "Launch larger blocks."),
}
_NEAR_PEAK = "It is near peak: only less work or less data helps."
_DEBUG = "Build without -G, and with -lineinfo, and measure again before you change anything."
_IN_LIBRARY = (
    "It is a library's kernel, so change how it is called: larger inputs, contiguous data, or a smaller type."
)


def _tightest(row: KernelMetrics) -> tuple[str, str]:
    known = [each for each in _FOR_ROOM if each in row.signals]
    if not known:
        return "", "Use fewer registers or less shared memory in a block, so that more warps can run."
    return _FOR_ROOM[min(known, key=row.signals.__getitem__)]


def _shown(row: KernelMetrics, cause: Cause) -> str:
    def part(signal: Signal) -> str:
        return percent(row.signals.get(signal, 0))

    match cause:
        case Cause.UNCOALESCED if Signal.WASTED in row.signals:
            return f"{part(Signal.WASTED)} of the sectors that it moves are needless."
        case Cause.UNCOALESCED:
            return (
                f"It uses {percent(row.used_share)} of the bytes that it loads."
                if row.used_share
                else "Its accesses are not coalesced."
            )
        case Cause.BANK_CONFLICTS if Signal.CONFLICTS in row.signals:
            return f"{part(Signal.CONFLICTS)} of shared memory's work comes from conflicts."
        case Cause.ATOMICS:
            most = max(row.signals.get(each, 0) for each in (Signal.ATOMIC, Signal.SHARED_ATOMICS))
            return f"Atomics make {percent(most)} of its accesses."
        case Cause.DIVERGENCE:
            return f"Only {percent(row.active_share or 0)} of a warp's threads are active."
        case Cause.BARRIERS:
            return f"Its warps wait at barriers for {part(Signal.WAITS_AT_BARRIERS)} of their time."
        case Cause.SPILLS:
            return f"Local memory has {part(Signal.LOCAL)} of its traffic."
        case Cause.FP64:
            return f"The FP64 unit is {part(Signal.DOUBLES)} busy."
        case Cause.SMALL_GRID:
            return f"Its blocks make only {number(row.waves or 0)} of a wave across the GPU."
        case Cause.SMALL_BLOCKS:
            return f"A block has {counted(round(row.block_threads or 0), 'thread')}, and a warp has 32."
        case Cause.OCCUPANCY:
            by, registers = _tightest(row)[0], row.signals.get(Signal.REGISTERS)
            limit = (
                f", limited by {by}" + (f" ({registers:.0f} registers a thread)" if registers else "")
                if by
                else ""
            )
            return f"Its occupancy is {percent(row.occupancy or row.signals.get(Signal.POSSIBLE_OCCUPANCY, 0))}{limit}."
        case Cause.LATENCY if Signal.WAITS_FOR_MEMORY in row.signals:
            return f"No unit is busy, and its warps wait for memory for {part(Signal.WAITS_FOR_MEMORY)} of their time."
        case Cause.LATENCY:
            return f"Arithmetic is {percent(row.compute_share or 0)} busy, and memory {percent(row.memory_share or 0)}."
        case Cause.DEVICE_MEMORY:
            return f"DRAM is {percent(row.dram_share or row.memory_share or 0)} busy."
        case Cause.ON_CHIP_MEMORY:
            busy = max(row.memory_share or 0, row.signals.get(Signal.CACHES, 0))
            return f"Memory on the chip is {percent(busy)} busy, and DRAM is only {percent(row.dram_share or 0)} busy."
        case Cause.COMPUTE:
            return (
                f"Arithmetic is {percent(row.signals.get(Signal.ARITHMETIC, row.compute_share or 0))} busy."
            )
        case Cause.DEBUG_BUILD:
            return f"It looks like a -G build: {part(Signal.MOVES)} of its instructions are moves."
    return f"It {_CLAIMS[cause]}."


def _evidence(row: KernelMetrics) -> list[str]:
    first, *others = (each for each in row.causes if each != Cause.NEAR_PEAK)
    said = [_shown(row, first)]
    if saved := row.ncu_savings.get(first):
        said.append(f"Nsight Compute estimates that mending that saves {percent(saved)} of its time.")
    if row.lines and first not in OF_LAUNCH:
        said.append(f"The costliest line is {PureWindowsPath(row.lines[0].file).name}:{row.lines[0].line}.")
    return [" ".join(said), *(_shown(row, each) for each in others if each not in LIMITS)]


def _remedy(row: KernelMetrics, is_of_library: bool) -> str:
    first = row.causes[0]
    if Cause.NEAR_PEAK in row.causes:
        return _NEAR_PEAK
    if is_of_library:
        return _IN_LIBRARY
    said = [_DEBUG] * (Cause.DEBUG_BUILD in row.causes)
    said += [_tightest(row)[1]] if first == Cause.OCCUPANCY else [_REMEDIES.get(first, "")]
    return " ".join(
        said + [_REMEDIES[Cause.NO_TENSOR_CORES]] * (Cause.NO_TENSOR_CORES in row.causes[1:])
    ).strip()


def explained(trace: Trace, row: KernelMetrics) -> KernelMetrics:
    if not row.causes:
        return row
    remedy = _remedy(row, trace.meaning.kernels[row.name].is_of_library)
    return replace(row, explanation=" ".join(_evidence(row)), remedy=remedy)


def _lacks(row: KernelMetrics) -> list[str]:
    lacking = {
        "reasons for stalls": Signal.WAITS_FOR_MEMORY not in row.signals,
        "counts of wasted traffic": Signal.WASTED not in row.signals,
        "source lines": not row.lines,
    }
    if Cause.NEAR_PEAK in row.causes or not any(lacking.values()):
        return []
    return [
        f"The report lacks {listed([name for name, lacks in lacking.items() if lacks])}, which {RECORDS_ALL} records."
    ]


def diagnosis(trace: Trace, row: KernelMetrics) -> Diagnosis:
    """Of a kernel that has a cause, without a price."""
    first = row.causes[0]
    at = row.lines[0] if row.lines and first not in OF_LAUNCH else None
    title = f"{row.short_name} {_CLAIMS[first]}"
    return Diagnosis(
        title=title,
        cost_ns=row.total_ns or 0,
        evidence=[*_evidence(row), *_lacks(row)],
        because=title,
        name=row.name,
        place=Location(at.file, at.line, None) if at else None,
        advice=explained(trace, row).remedy,
        fix=None,
        is_measured=True,
    )


def assumption(row: KernelMetrics) -> str:
    return (
        "Its busiest unit runs at its peak."
        if row.causes[0] in LIMITS
        else "That cause goes, and no other takes its place."
    )


def alone(trace: Trace, rows: list[KernelMetrics], wanted: Callable[[Cause], bool]) -> Diagnosis | None:
    """Without a timeline: the longest kernel whose first cause is wanted."""
    if not trace.collected_metrics or not (
        own := [row for row in rows if row.causes and wanted(row.causes[0])]
    ):
        return None
    row, whole_ns = own[0], sum(each.total_ns or 0 for each in rows)
    part, estimate = share_of([row], rows), None
    if row.total_ns and (ceiling := row.ceilings.get(row.causes[0])):
        saved = ceiling * share(row.total_ns, whole_ns)
        estimate = Estimate(saved, 0, saved, whole_ns, None, assumption(row), SavingKind.CEILING)
    return replace(
        diagnosis(trace, row), estimate=estimate, share=part, fires=row is rows[0] or part >= shares.NOTABLE
    )
