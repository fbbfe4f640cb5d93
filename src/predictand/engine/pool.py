"""Threads that are kept, since a new one takes as long to start as a short job takes to do.

`ThreadPoolExecutor` takes locks in Python code, where Ctrl-C can leave one held, and every later
job would wait for it. The queues and locks here are taken in one step.
"""

import threading
from collections import deque
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial
from queue import SimpleQueue
from typing import TypeVar

Job = TypeVar("Job")
Outcome = TypeVar("Outcome")


class Pool:
    """For one caller at a time."""

    def __init__(self) -> None:
        self._threads: list[_Worker] = []

    def map(self, work: Callable[[Job], Outcome], jobs: Sequence[Job], size: int) -> list[Outcome]:
        """The outcomes in order, or the error of the first job that fails."""
        left, busy = deque(enumerate(jobs)), [threading.Lock() for _ in range(min(size, len(jobs)))]
        outcomes: dict[int, Outcome] = {}
        errors: dict[int, BaseException] = {}
        finished: SimpleQueue[None] = SimpleQueue()

        def drain(lock: "threading.Lock") -> None:
            with lock, suppress(IndexError):
                while not errors:
                    number, job = left.popleft()
                    try:
                        outcomes[number] = work(job)
                    except BaseException as error:
                        errors[number] = error
            finished.put(None)

        while len(self._threads) < len(busy):
            self._threads.append(_Worker())
        try:
            for thread, lock in zip(self._threads, busy, strict=False):
                thread.tasks.put(partial(drain, lock))
            for _ in busy:
                finished.get()
        finally:
            # After an interrupt, nothing may go on running.
            left.clear()
            for lock in busy:
                with lock:
                    pass
        if errors:
            raise errors.pop(min(errors))
        return [outcomes.pop(number) for number in range(len(jobs))]

    def end(self) -> None:
        """Stop the threads. The next job starts others."""
        while self._threads:
            thread = self._threads.pop()
            thread.tasks.put(None)
            thread.join()


class _Worker(threading.Thread):
    def __init__(self) -> None:
        super().__init__(name="predictand", daemon=True)
        self.tasks: SimpleQueue[Callable[[], None] | None] = SimpleQueue()
        self.start()

    def run(self) -> None:
        while task := self.tasks.get():
            task()
            del task  # and with it the caller's data
