"""What a kernel's counters show, as evidence and as circumstances for advice."""

from gpuwhy.findings.circumstances import Circumstance
from gpuwhy.model.facts import Cause
from gpuwhy.model.insights import KernelMetrics
from gpuwhy.model.units import counted, number, percent

_CIRCUMSTANCES = {
    Cause.UNCOALESCED: Circumstance.UNCOALESCED,
    Cause.DIVERGENCE: Circumstance.DIVERGENCE,
    Cause.OCCUPANCY: Circumstance.OCCUPANCY,
    Cause.ON_CHIP_MEMORY: Circumstance.ON_CHIP,
}


def circumstances(row: KernelMetrics) -> frozenset[Circumstance]:
    return frozenset(_CIRCUMSTANCES[each] for each in row.causes if each in _CIRCUMSTANCES)


def _shown(row: KernelMetrics, cause: Cause) -> str:
    used = f": it uses {percent(row.used_share)} of the bytes that it loads" if row.used_share else ""
    return {
        Cause.SMALL_GRID: f"Its blocks make only {number(row.waves or 0)} of a wave across the GPU.",
        Cause.SMALL_BLOCKS: f"A block has {counted(round(row.block_threads or 0), 'thread')}, and a warp has 32.",
        Cause.UNCOALESCED: f"Its accesses to global memory are not coalesced{used}.",
        Cause.DIVERGENCE: f"Only {percent(row.active_share or 0)} of a warp's threads are active.",
        Cause.OCCUPANCY: f"Its occupancy is {percent(row.occupancy or 0)}.",
        Cause.ON_CHIP_MEMORY: f"DRAM is only {percent(row.dram_share or 0)} busy.",
        Cause.DEVICE_MEMORY: f"DRAM is {percent(row.dram_share or 0)} busy.",
    }[cause]


def evidence(row: KernelMetrics) -> list[str]:
    return [
        _shown(row, cause)
        + (
            f" Nsight Compute estimates that mending that saves {percent(saved)} of its time."
            if (saved := row.ncu_savings.get(cause))
            else ""
        )
        for cause in row.causes
    ]
