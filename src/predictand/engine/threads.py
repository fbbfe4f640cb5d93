"""Running jobs on all cores."""

import os
import threading
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from typing import TYPE_CHECKING, TypeVar

import numpy as np

if TYPE_CHECKING:
    from threadpoolctl import ThreadpoolController

Job = TypeVar("Job")
Outcome = TypeVar("Outcome")

_POOL_TAKEN = threading.Lock()


def workers() -> int:
    """The number of cores that this process may use."""
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1


def run(work: Callable[[Job], Outcome], jobs: Sequence[Job]) -> list[Outcome]:
    """Do every job, and return the outcomes in order.

    Floating-point warnings are off: 0/0 in a cell that determines nothing is meant to be NaN.
    The pool lasts for one call, so a forked child inherits no dead threads.
    """

    def quietly(job: Job) -> Outcome:
        with np.errstate(all="ignore"):
            return work(job)

    # One pool fills the machine. A caller that finds it taken works in its own thread.
    if len(jobs) < 2 or workers() == 1 or not _POOL_TAKEN.acquire(blocking=False):
        return [quietly(job) for job in jobs]
    try:
        with _blas().limit(limits=1), ThreadPoolExecutor(workers()) as pool:
            return list(pool.map(quietly, jobs))
    finally:
        _POOL_TAKEN.release()


@cache
def _blas() -> "ThreadpoolController":
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController().select(user_api="blas")
