"""Begin to record PyTorch only when that changes nothing for the program.

Starting torch.profiler initialises the CUDA driver. After that a forked child cannot use CUDA, and a change to
CUDA_VISIBLE_DEVICES is ignored. So the profiler waits until the program itself has initialised CUDA.
"""

import contextlib
import functools
from typing import Any, Callable

from gpuwhy_agent import operators, sampler
from gpuwhy_agent.tracker import TRACKER


def _has_driver(torch: Any) -> bool:
    """Loading the driver's library does not initialise it."""
    if not torch.version.cuda:
        return bool(getattr(torch.version, "hip", None))
    import ctypes

    for name in ("libcuda.so.1", "nvcuda.dll"):
        with contextlib.suppress(OSError):
            return bool(ctypes.CDLL(name))
    return False


def _poll_once_cuda_is_up(cuda: Any) -> None:
    initialise = cuda._lazy_init

    @functools.wraps(initialise)
    def lazy_init() -> None:
        initialise()
        if cuda.is_initialized():  # initialising calls this again
            cuda._lazy_init = initialise
            TRACKER.poll()

    cuda._lazy_init = lazy_init


def _give_way(profiler: Any) -> None:
    """A thread has one profiler at a time, and the program's own comes first."""

    def giving_way(function: Callable[..., Any]) -> Callable[..., Any]:
        @functools.wraps(function)
        def wrapper(*args: Any, **kwargs: Any) -> Any:
            TRACKER.leave_torch()
            return function(*args, **kwargs)

        return wrapper

    for name in {"_prepare_profiler", "_enable_profiler"} & vars(profiler).keys():
        if not hasattr(vars(profiler)[name], "__wrapped__"):
            setattr(profiler, name, giving_way(vars(profiler)[name]))


def adapt(torch: Any) -> None:
    if TRACKER.settings.get("operators"):
        with contextlib.suppress(TypeError):  # before PyTorch 1.12, its configuration had other fields
            operators.mark(torch, torch.autograd.ProfilerState.NVTX)
    if TRACKER.settings.get("sink") != "torch":
        return
    waits_for_cuda = _has_driver(torch) and not torch.cuda.is_initialized()
    TRACKER.can_start_torch = torch.cuda.is_initialized if waits_for_cuda else lambda: True
    TRACKER.on_poll[:] = [sampler.follow_tracker]
    if waits_for_cuda:
        _poll_once_cuda_is_up(torch.cuda)
    _give_way(torch.autograd.profiler)
    TRACKER.poll()
