"""A launch's theoretical occupancy: the share of an SM's warp slots that its resources let it fill."""

from msgspec import Struct

from gpuwhy.model.trace import Device

REGISTER_UNIT = 256  # registers are given to a warp in multiples of this
WARP_UNIT = 4  # and an SM's register file is split between this many schedulers

# PyTorch traces leave out the limit on resident blocks. It is fixed for each compute capability.
_BLOCKS_PER_SM = {
    (7, 5): 16,
    (8, 6): 16,
    (8, 7): 16,
    (8, 9): 24,
    (10, 1): 24,
    (11, 0): 24,
    (12, 0): 24,
    (12, 1): 24,
}
_BLOCKS_PER_SM |= dict.fromkeys(
    [(5, 0), (5, 2), (5, 3), (6, 0), (6, 1), (6, 2), (7, 0), (7, 2), (8, 0), (9, 0), (10, 0), (10, 3)], 32
)


class Occupancy(Struct, frozen=True):
    share: float
    limit: str
    blocks: int  # on a multiprocessor at once


def _rounded_up(value: int, unit: int) -> int:
    return -(-value // unit) * unit


def occupancy(device: Device, block_threads: int, registers: int, shared_bytes: int) -> Occupancy | None:
    if not (device.warp_size and device.warps_per_sm and block_threads > 0):
        return None
    warps = -(-block_threads // device.warp_size)
    major = device.compute_major or 0
    blocks = {"warp slots": device.warps_per_sm // warps}
    if most := device.blocks_per_sm or _BLOCKS_PER_SM.get((major, device.compute_minor or 0)):
        blocks["block size"] = most
    if registers > 0 and device.registers_per_sm:
        per_scheduler = (
            device.registers_per_sm // WARP_UNIT // _rounded_up(registers * device.warp_size, REGISTER_UNIT)
        )
        blocks["registers"] = per_scheduler * WARP_UNIT // warps
    if shared_bytes > 0 and device.shared_bytes_per_sm:
        # From Ampere on, the driver keeps 1 KiB of shared memory for each block.
        taken = _rounded_up(shared_bytes + 1024, 128) if major >= 8 else _rounded_up(shared_bytes, 256)
        blocks["shared memory"] = device.shared_bytes_per_sm // taken
    limit = min(blocks, key=lambda name: blocks[name])
    return Occupancy(max(blocks[limit], 1) * warps / device.warps_per_sm, limit, max(blocks[limit], 1))
