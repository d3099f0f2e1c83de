"""Run analyses in this process, on local cores or on a Dask cluster, and hand them back in order."""

import multiprocessing
import os
import signal
import threading
from collections import deque
from collections.abc import Iterable, Iterator
from concurrent.futures import BrokenExecutor, Executor, Future, ProcessPoolExecutor, ThreadPoolExecutor
from contextlib import ExitStack
from dataclasses import dataclass
from itertools import islice

from chamberctl.daemon.store.analyses import Analysis
from chamberctl.daemon.worker import Job, analyse_photo
from chamberctl.models.errors import ChamberError

Outcome = Analysis | BaseException

JOBS_PER_WORKER = 2
"""One running and one ready, so that no worker idles and memory does not grow with the batch."""
ROUND_JOBS_PER_WORKER = 50
"""A round ends with idle workers, for about half a job each."""
WORKER_BYTES = 800_000_000
"""Memory to allow a worker on an 18 MP photo."""


@dataclass(frozen=True)
class Workers:
    processes: int = 1
    """1 means this process, with a thread for each core."""
    scheduler: str | None = None

    @classmethod
    def for_batch(cls, photos: int, processes: int | None = None, scheduler: str | None = None) -> "Workers":
        """By default a process a core, as far as memory allows and the batch repays starting them."""
        memory = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
        affordable = min(len(os.sched_getaffinity(0)), memory // WORKER_BYTES - 1, photos // 2)
        return cls(processes or max(affordable, 1), scheduler)

    @property
    def threads(self) -> int:
        """For each analysis; 0 for all cores."""
        return 1 if self.scheduler or self.processes > 1 else 0

    def run(self, jobs: Iterable[Job]) -> Iterator[tuple[Job, Outcome]]:
        if self.scheduler:
            return _on_cluster(iter(jobs), self.scheduler)
        return _in_processes(iter(jobs), self.processes) if self.processes > 1 else _here(jobs)


def _outcome(future: "Future[Analysis]") -> Outcome:
    return future.exception() or future.result()


def _here(jobs: Iterable[Job]) -> Iterator[tuple[Job, Outcome]]:
    with ThreadPoolExecutor(1) as thread:
        for job in jobs:
            yield job, _outcome(thread.submit(analyse_photo, job))


def _in_processes(jobs: Iterator[Job], processes: int) -> Iterator[tuple[Job, Outcome]]:
    """A dying worker takes its pool along. The jobs in hand are then run singly, so only a culprit fails."""
    in_hand: deque[Job] = deque()
    while True:
        try:
            with _pool(processes) as pool:
                yield from _in_order(pool, jobs, in_hand, processes)
            return
        except BrokenExecutor:
            while in_hand:
                with _pool(1) as pool:
                    yield in_hand[0], _outcome(pool.submit(analyse_photo, in_hand.popleft()))


def _in_order(
    executor: Executor, jobs: Iterator[Job], in_hand: deque[Job], workers: int
) -> Iterator[tuple[Job, Outcome]]:
    futures: deque[Future[Analysis]] = deque()
    while True:
        for job in islice(jobs, JOBS_PER_WORKER * workers - len(futures)):
            in_hand.append(job)
            futures.append(executor.submit(analyse_photo, job))
        if not futures:
            return
        outcome = _outcome(futures.popleft())
        if isinstance(outcome, BrokenExecutor):
            raise outcome
        yield in_hand.popleft(), outcome


def _pool(processes: int) -> Executor:
    return ProcessPoolExecutor(processes, multiprocessing.get_context("spawn"), _follow_parent)


def _follow_parent() -> None:
    """Leave Ctrl-C to the parent, and end with it even when it is killed."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)

    def watch() -> None:
        if parent := multiprocessing.parent_process():
            parent.join()
            os._exit(1)

    threading.Thread(target=watch, daemon=True).start()


def _on_cluster(jobs: Iterator[Job], scheduler: str) -> Iterator[tuple[Job, Outcome]]:
    """Dask itself gives a dead worker's jobs to another."""
    try:
        from distributed import Client
    except ImportError:
        raise ChamberError('A scheduler needs the cluster extra: pip install ".[cluster]"') from None
    with ExitStack() as stack:
        client = stack.enter_context(Client(scheduler))
        client.wait_for_workers(1)
        executor = stack.enter_context(client.get_executor(pure=False))
        # In rounds, so that workers who join meanwhile, as SLURM's do, get their share.
        while True:
            slots = max(sum(client.nthreads().values()), 1)
            done = 0
            for result in _in_order(executor, islice(jobs, ROUND_JOBS_PER_WORKER * slots), deque(), slots):
                done += 1
                yield result
            if not done:
                return
