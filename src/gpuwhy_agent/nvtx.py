"""NVTX through ctypes.

A profiler names its library in NVTX_INJECTION64_PATH, and fills in a table of functions when asked.
Asking it directly needs no libnvToolsExt, which CUDA no longer ships. See nvtxTypes.h for the layout.
"""

import os
from typing import Any, Callable, List, Optional, Tuple

_CORE, _PUSH_ASCII, _POP = 1, 9, 11
_MODULES, _SLOTS = 7, 64
_CALLBACKS = 1
_kept: List[Any] = []  # the profiler holds pointers to these

Functions = Tuple[Callable[[bytes], int], Callable[[], int]]


def connect() -> Optional[Functions]:
    """Push and pop, or None if no profiler is listening."""
    path = os.environ.get("NVTX_INJECTION64_PATH")
    if not path:
        return None
    try:
        import ctypes
    except ImportError:  # a Python built without libffi
        return None
    pointer = ctypes.POINTER
    table_getter = ctypes.CFUNCTYPE(
        ctypes.c_int, ctypes.c_int, pointer(ctypes.c_void_p), pointer(ctypes.c_uint)
    )

    class Exports(ctypes.Structure):
        _fields_ = (("size", ctypes.c_size_t), ("get_table", table_getter))

    slots = (ctypes.c_void_p * (_MODULES * _SLOTS))()
    step = ctypes.sizeof(ctypes.c_void_p)
    pointers = (ctypes.c_void_p * len(slots))(
        *(ctypes.addressof(slots) + at * step for at in range(len(slots)))
    )

    def get_table(module: int, table: Any, size: Any) -> int:
        if not 0 < module < _MODULES:
            return 0
        if table:
            table[0] = ctypes.addressof(pointers) + module * _SLOTS * step
        if size:
            size[0] = _SLOTS - 1
        return 1

    exports = Exports(ctypes.sizeof(Exports), table_getter(get_table))
    get_exports = ctypes.CFUNCTYPE(ctypes.c_void_p, ctypes.c_uint32)(
        lambda table: ctypes.addressof(exports) if table == _CALLBACKS else None
    )
    _kept.extend([slots, pointers, exports, get_exports])
    try:
        ctypes.CDLL(path).InitializeInjectionNvtx2(get_exports)
    except (OSError, AttributeError):
        return None
    push, pop = slots[_CORE * _SLOTS + _PUSH_ASCII], slots[_CORE * _SLOTS + _POP]
    if not (push and pop):
        return None
    # These keep the GIL: giving it up at every range would change how the program's threads interleave.
    return ctypes.PYFUNCTYPE(ctypes.c_int, ctypes.c_char_p)(push), ctypes.PYFUNCTYPE(ctypes.c_int)(pop)
