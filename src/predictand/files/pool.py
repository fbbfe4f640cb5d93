"""Threads for reading, which unlike the engine's have no need to find BLAS and limit it."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor

from predictand.engine.threads import Job, Outcome, workers


def on_every_core(work: Callable[[Job], Outcome], jobs: Sequence[Job]) -> list[Outcome]:
    if len(jobs) < 2 or workers() == 1:
        return list(map(work, jobs))
    with ThreadPoolExecutor(workers()) as pool:
        return list(pool.map(work, jobs))
