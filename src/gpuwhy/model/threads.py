"""NumPy and Polars let go of the GIL, so independent steps can share the cores."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

First = TypeVar("First")
Second = TypeVar("Second")


def side_by_side(first: Callable[[], First], second: Callable[[], Second]) -> tuple[First, Second]:
    with ThreadPoolExecutor(1) as pool:
        other = pool.submit(second)
        return first(), other.result()
