"""What a kernel's launch and source show without counters, and how to get those."""

import math
import shlex

from gpuwhy.analysis.gpu.causes import has_slow_doubles
from gpuwhy.analysis.gpu.device_work import DeviceWork
from gpuwhy.analysis.gpu.occupancy import occupancy
from gpuwhy.findings.rule import Diagnosis
from gpuwhy.model import shares
from gpuwhy.model.arrays import Ints
from gpuwhy.model.counters import Cause
from gpuwhy.model.records import replace
from gpuwhy.model.trace import Trace, volume
from gpuwhy.model.units import counted, number, percent
from gpuwhy.source.index import SourceIndex, function_name

_POSSIBLY = {
    Cause.DIVERGENCE: "one thread runs a loop while the others of its block wait",
    Cause.ATOMICS: "every thread makes an atomic call on one address",
    Cause.UNCOALESCED: "neighbouring threads use addresses a row apart",
    Cause.FP64: "a constant without f makes this arithmetic 64 bits wide",
}


def _slow_at_doubles(gpu: DeviceWork) -> bool:
    major, minor = gpu.device.compute_major, gpu.device.compute_minor
    return major is not None and has_slow_doubles(major + (minor or 0) / 10)


def signs(trace: Trace, gpu: DeviceWork, launches: Ints) -> list[str]:
    """Of the longest of these launches of one kernel."""
    work, device, said = trace.work, gpu.device, []
    row = launches[[int(work.duration[launches].argmax())]]
    known = trace.meaning.kernels[trace.names[work.name[row][0]]]
    blocks, threads = int(volume(work.grid[row])[0]), int(volume(work.block[row])[0])
    found = occupancy(device, threads, int(work.registers[row][0]), int(work.shared_bytes[row][0]))
    if blocks and device.sm_count and blocks < shares.BULK * device.sm_count:
        said.append(f"{known.label} has {counted(blocks, 'block')} for {device.sm_count} multiprocessors.")
    elif blocks and device.sm_count and found and found.blocks:
        waves = blocks / (device.sm_count * found.blocks)
        if waves > 1 and 1 - waves / math.ceil(waves) >= shares.LARGE:
            said.append(
                f"{known.label} runs in {number(round(waves, 1))} waves, so the last leaves "
                f"{percent(-waves % 1)} of the GPU empty."
            )
        if found.share < shares.HALF:
            said.append(
                f"{known.label} can reach an occupancy of {percent(found.share)}, limited by {found.limit}."
            )
    if known.is_double and _slow_at_doubles(gpu):
        said.append(
            f"{known.label} works on doubles, which this GPU computes at a 32nd of the rate of floats or less."
        )
    return [" ".join(said)] if said else []


def how_to_measure(trace: Trace, kernel: str) -> str:
    name = shlex.quote(function_name(trace.meaning.kernels[kernel].function) or "NAME")
    return (
        "Profile the top kernels: `gpuwhy run --metrics --timeline THIS_FILE -- PROGRAM` finds their "
        "causes and lines. Or "
        f"run `ncu --set full --import-source yes -k {name} -c 3 -o kernel PROGRAM`, and give both files "
        "to `gpuwhy report`."
    )


def with_source(diagnosis: Diagnosis, index: SourceIndex, gpu: DeviceWork) -> Diagnosis:
    found = [
        (cause, at)
        for cause, at in index.kernel_patterns(diagnosis.name or "")
        if cause != Cause.FP64 or _slow_at_doubles(gpu)
    ]
    if not found:
        return diagnosis
    said = " ".join(f"Possibly, at {at.file}:{at.line}, {_POSSIBLY[cause]}." for cause, at in found)
    return replace(diagnosis, evidence=[said, *diagnosis.evidence], place=found[0][1])
