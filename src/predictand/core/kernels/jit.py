"""How every kernel is compiled."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

from numba import njit

Function = TypeVar("Function", bound=Callable[..., Any])


def kernel(function: Function) -> Function:
    """Serial and free of the GIL, since the engine brings the threads.

    Fused multiply-adds are the only liberty: full fastmath would delete the tests for NaN.
    """
    return cast(Function, njit(nogil=True, cache=True, fastmath={"contract"})(function))


def inline(function: Function) -> Function:
    return cast(Function, njit(forceinline=True)(function))
