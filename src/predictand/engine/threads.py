"""Running jobs on all cores."""

import os
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from functools import cache
from typing import TYPE_CHECKING, TypeVar

import numpy as np

if TYPE_CHECKING:
    from threadpoolctl import ThreadpoolController

Job = TypeVar("Job")
Outcome = TypeVar("Outcome")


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

    if len(jobs) < 2 or workers() == 1:
        return [quietly(job) for job in jobs]
    with _SERIAL_BLAS.held(), ThreadPoolExecutor(workers()) as pool:
        return list(pool.map(quietly, jobs))


class _SerialBlas:
    """Keeps BLAS to one thread while any pool runs. The setting belongs to the whole process."""

    def __init__(self) -> None:
        self.lock = threading.Lock()
        self.holders = 0
        self.restore = ExitStack()

    @contextmanager
    def held(self) -> Iterator[None]:
        with self.lock:
            if self.holders == 0:
                self.restore.enter_context(_controller().limit(limits=1, user_api="blas"))
            self.holders += 1
        try:
            yield
        finally:
            with self.lock:
                self.holders -= 1
                if self.holders == 0:
                    self.restore.close()


@cache
def _controller() -> "ThreadpoolController":
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController()


_SERIAL_BLAS = _SerialBlas()
