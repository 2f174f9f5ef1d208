"""Each program's planted bottleneck, and its two changes as a user would put them to `whatif`."""

from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True)
class Case:
    program: str
    finding: str
    stage: str
    fix: dict[str, Any] | None  # None for a faster source, which the report's headroom predicts
    decoy: dict[str, Any]
    computes: bool = False  # its pace is a core's, which varies on a shared machine


def faster(function: str, factor: float) -> dict[str, Any]:
    return {"speedup": {function: factor}}


def workers(stage: str, count: int) -> dict[str, Any]:
    return {"workers": {stage: count}}


UNLOCKED = {"fix": "lock-contention"}
CASES = [
    Case(
        "threads_preprocess.py",
        "slow-stage",
        "preprocess",
        faster("preprocess", 4),
        faster("infer", 2),
        computes=True,
    ),
    Case("threads_infer.py", "slow-stage", "infer", faster("infer", 2), faster("postprocess", 4)),
    Case("threads_next_stage.py", "slow-stage", "infer", faster("infer", 6), faster("read", 4)),
    Case("thread_pool.py", "slow-stage", "download", workers("download", 6), faster("classify", 3)),
    Case("process_pool.py", "slow-stage", "decode", faster("decode", 2), faster("classify", 4)),
    Case("processes.py", "slow-stage", "track", workers("track", 2), faster("detect", 2)),
    Case("tasks.py", "slow-stage", "request", workers("request", 3), faster("receive", 3)),
    Case("lock.py", "lock-contention", "request", UNLOCKED, faster("produce", 4)),
    Case("gil.py", "lock-contention", "suppress", UNLOCKED, faster("load", 3), True),
    Case("camera.py", "source-paced", "grab", None, faster("infer", 2)),
    Case("camera_dropping.py", "slow-stage", "infer", faster("infer", 4), faster("convert", 4)),
    Case("polling.py", "polling", "fetch", {"fix": "polling"}, faster("infer", 22.5 / 21)),
    Case("dataloader.py", "slow-stage", "Files.__getitem__", workers("__getitem__", 3), faster("train", 3)),
    Case("cpp_resize.cpp", "slow-stage", "resize", faster("resize", 2), faster("infer", 8 / 3), True),
    Case("cpp_pool.cpp", "slow-stage", "decode", workers("decode", 4), faster("infer", 8 / 3)),
    Case("cpp_lock.cpp", "lock-contention", "infer", UNLOCKED, faster("read_frame", 4)),
]
