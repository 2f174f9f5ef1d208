"""What a CUDA or HIP call does, told from its name."""

import re
from enum import IntEnum

JETSON_GPU = re.compile("Tegra|Xavier|Orin|Thor")


class CallKind(IntEnum):
    OTHER = 0
    LAUNCH = 1
    COPY = 2
    COPY_ASYNC = 3
    MEMSET = 4
    PREFETCH = 5
    SYNC_DEVICE = 6
    SYNC_STREAM = 7
    SYNC_EVENT = 8
    POLL = 9
    RECORD = 10
    WAIT_EVENT = 11
    ALLOC = 12
    ALLOC_HOST = 13
    FREE = 14
    FREE_HOST = 15
    POOL = 16  # stream-ordered allocation and freeing, which never wait for the device
    INIT = 17
    SHUTDOWN = 18
    PROFILER = 19


SYNCS = (CallKind.SYNC_DEVICE, CallKind.SYNC_STREAM, CallKind.SYNC_EVENT)
COPIES = (CallKind.COPY, CallKind.COPY_ASYNC)
ALLOCS = (CallKind.ALLOC, CallKind.ALLOC_HOST)
FREES = (CallKind.FREE, CallKind.FREE_HOST)
SUBMITS = (CallKind.LAUNCH, CallKind.MEMSET, CallKind.PREFETCH, *COPIES)

# The first pattern that matches the name, less its cuda, cu or hip prefix, decides.
_PATTERNS = [
    (re.compile(pattern), kind)
    for pattern, kind in (
        (r"(Device|Thread|Ctx)Synchronize", CallKind.SYNC_DEVICE),
        (r"StreamSynchronize", CallKind.SYNC_STREAM),
        (r"EventSynchronize", CallKind.SYNC_EVENT),
        (r"(Event|Stream)Query", CallKind.POLL),
        (r"EventRecord", CallKind.RECORD),
        (r"StreamWaitEvent", CallKind.WAIT_EVENT),
        (r"(Ext|Hcc)?(Module|Graph)?Launch(?!HostFunc)", CallKind.LAUNCH),
        (r"Memcpy.*Async", CallKind.COPY_ASYNC),
        (r"Memcpy", CallKind.COPY),
        (r"Memset", CallKind.MEMSET),
        (r"MemPrefetch", CallKind.PREFETCH),
        (r"(Malloc|MemAlloc|Free|MemFree).*Async", CallKind.POOL),
        (
            r"MallocHost|Host(Alloc|Malloc|Register)|Mem(AllocHost|HostAlloc|HostRegister)",
            CallKind.ALLOC_HOST,
        ),
        (r"FreeHost|Host(Free|Unregister)|Mem(FreeHost|HostUnregister)", CallKind.FREE_HOST),
        (r"Malloc|MemAlloc|MemCreate$|Array(3D)?Create", CallKind.ALLOC),
        (r"Free|MemFree|MemRelease$|ArrayDestroy", CallKind.FREE),
        (r"Init(Device)?$|CtxCreate|DevicePrimaryCtxRetain|(Module|Library)Load|Link[A-Z]", CallKind.INIT),
        (r"DeviceReset|ThreadExit|CtxDe(stroy|tach)|DevicePrimaryCtxRe(lease|set)", CallKind.SHUTDOWN),
        (r"(Module|Library)Unload", CallKind.SHUTDOWN),
        (r"Profiler", CallKind.PROFILER),
    )
]


def call_kind(name: str) -> CallKind:
    prefix = re.match(r"cuda|cu|hip", name)
    if prefix:
        for pattern, kind in _PATTERNS:
            if pattern.match(name, prefix.end()):
                return kind
    return CallKind.OTHER


def api_name(name: str) -> str:
    """A call's name without version suffixes such as _v2 and _v3020."""
    return re.sub(r"_v\d+(?=_|$)", "", name)


def is_communication(kernel_name: str) -> bool:
    return re.search(r"(?i)\b(nccl|rccl|msccl|nvshmem)|cross_device_reduce", kernel_name[:200]) is not None
