"""Have the main thread run a function soon, between two instructions of the program."""

import functools
import sys
from typing import Any, Callable


class Errand:
    """Py_AddPendingCall takes a C function. PyObject_IsTrue is one that calls __bool__, and passes Ctrl-C on."""

    def __init__(self, function: Callable[[], None]) -> None:
        self._function, self._is_pending = function, False

    def __bool__(self) -> bool:
        self._is_pending, frame = False, sys._getframe().f_back
        while frame and not frame.f_globals.get("__name__", "").startswith("gpuwhy_agent."):
            frame = frame.f_back
        if frame is None:  # otherwise it would interrupt our own code
            self._function()
        return False

    def request(self) -> None:
        if not self._is_pending:
            self._is_pending = _add_pending_call()(self) == 0


@functools.lru_cache(maxsize=None)
def _add_pending_call() -> Callable[[Any], int]:
    try:
        import ctypes
    except ImportError:  # a Python built without libffi
        return lambda _: -1
    add = ctypes.PYFUNCTYPE(ctypes.c_int, ctypes.c_void_p, ctypes.py_object)(
        ("Py_AddPendingCall", ctypes.pythonapi)
    )
    return functools.partial(add, ctypes.cast(ctypes.pythonapi.PyObject_IsTrue, ctypes.c_void_p))
