"""What a thread waits for, told from the call that it is blocked in, its backtrace, or a Python frame."""

import re

from gpuwhy.model.meaning import WaitReason

# The first that matches decides. "gil", "mutex", "ready", "blocked" and "off CPU" are from our own readers.
_CALLS = [
    (re.compile(pattern), reason)
    for pattern, reason in (
        (r"gil$", WaitReason.GIL),
        (r"ready$", WaitReason.CORE),
        (r"mutex$|pthread_(mutex_(timed|clock)?lock|rwlock_(timed)?(rd|wr)lock|spin_lock)", WaitReason.LOCK),
        (
            r"futex|sem_(timed|clock)?wait|pthread_(cond_(timed|clock)?wait|\w*join|barrier_wait)",
            WaitReason.THREAD,
        ),
        (r"(clock_)?nanosleep|u?sleep", WaitReason.TIMER),
        (r"p?(read|poll|select)|epoll_p?wait|recv|fread|fgets|accept", WaitReason.DATA),
        (r"ioctl", WaitReason.DEVICE),
        (r"blocked$|off CPU$|wait|p?write|send|fsync", WaitReason.UNKNOWN),
    )
]
_GIL = re.compile(
    r"(^|;)(take_gil|drop_gil)|^[^;]*;(0x\w+;)?(PyEval_(Restore|Acquire|Save)Thread|PyGILState_Ensure|_Py_HandlePending)"
    r"|^[^;]*cond[^;]*;(0x\w+;)?_PyEval_EvalFrame"
)
_CAMERA = re.compile(r"(?i)v4l2|argus|nvcamera|CvCapture_?CAM|uvc_stream|realsense|pylon")
_RANGES = [
    (re.compile(pattern), reason)
    for pattern, reason in (
        (r"cuvid(MapVideoFrame|GetDecodeStatus)", WaitReason.DECODER),
        (r"(?i)nvEncLockBitstream", WaitReason.ENCODER),
        (r"Waiting for GIL$", WaitReason.GIL),
        (r"<built-in method acquire of _(thread\.\w*[lL]ock|multiprocessing\.SemLock)", WaitReason.THREAD),
        (
            r"<built-in method get of _queue\.SimpleQueue|(.*/)?threading\.py\(\d+\): (wait|join)$",
            WaitReason.THREAD,
        ),
        (r"<built-in (function|method) sleep", WaitReason.TIMER),
        (r"<built-in (method (poll|recv\w*|accept) of (select|_?socket)|function select)", WaitReason.DATA),
    )
]


def wait_reason(call: str) -> WaitReason:
    return next((reason for pattern, reason in _CALLS if pattern.match(call)), WaitReason.NONE)


def reason_by_stack(stack: str) -> WaitReason:
    """Where a backtrace says more than its call does."""
    if _GIL.search(stack[:1000]):
        return WaitReason.GIL
    return WaitReason.CAMERA if _CAMERA.search(stack) else WaitReason.NONE


def reason_of_range(name: str) -> WaitReason:
    return next((reason for pattern, reason in _RANGES if pattern.match(name[:300])), WaitReason.NONE)


def is_camera_thread(name: str) -> bool:
    """GStreamer names a source's thread after its element."""
    return _CAMERA.search(name) is not None


def is_tool_thread(name: str, tid: int) -> bool:
    """nsys puts what concerns a whole process under the id 0."""
    return tid == 0 or re.match(r"\[NSys|.*CommsProcesso|CUPTI|cuda-EvtHandlr|cuda\d{6}", name) is not None
