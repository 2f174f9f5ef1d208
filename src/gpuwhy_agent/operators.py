"""Have PyTorch mark its operators with NVTX ranges.

emit_nvtx, which nsys's own option uses, synchronizes and so initialises CUDA. That breaks forked workers and a
late CUDA_VISIBLE_DEVICES. This sets the same profiler state, but only once the program itself has initialised CUDA.
PyTorch has one such state on a thread, so it is given up when the program starts a profiler of its own.

Shapes are left out. Asking torch.compile's symbolic tensors for theirs raises an error, after which PyTorch pops a
range that it never pushed.
"""

import contextlib
import threading
from typing import Any, Callable

_ours = threading.local()


def mark(torch: Any, state: Any) -> None:
    profiler = torch.autograd.profiler
    config = profiler.ProfilerConfig(state, False, False, False, False, False, profiler._ExperimentalConfig())
    enable = profiler._enable_profiler

    def giving_way(function: Callable[..., Any]) -> Callable[..., Any]:
        def wrapper(*args: Any, **kwargs: Any) -> Any:
            if getattr(_ours, "is_on", False):
                profiler._disable_profiler()
            _ours.is_on = False
            return function(*args, **kwargs)

        return wrapper

    def begin() -> None:
        if not hasattr(_ours, "is_on"):  # otherwise the program's profiler came first
            with contextlib.suppress(RuntimeError):
                enable(config, set())
                _ours.is_on = True

    profiler._prepare_profiler = giving_way(profiler._prepare_profiler)
    profiler._enable_profiler = giving_way(enable)
    torch.cuda._lazy_call(begin)
