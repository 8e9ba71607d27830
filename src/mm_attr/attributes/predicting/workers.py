"""Running several batches at once.

A small network's operations are too short to share among cores. Whole batches share well, and
one batch's photos are decoded while another is in the model. One product is thousands of small
operations, which a second thread slows down.
"""

import threading
from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from itertools import chain, islice

import torch

MAX_WORKERS = 4  # beyond this, they wait for the interpreter's lock

_STARTING = threading.Lock()


def threads_for_each_worker() -> int:
    return max(1, torch.get_num_threads() // MAX_WORKERS)


def run_batches[Batch, Result](
    run: Callable[[Batch], Result], batches: Iterator[Batch]
) -> Iterator[Result]:
    """Yield each batch's result in order, reading only a few batches ahead."""
    threads, first = torch.get_num_threads(), list(islice(batches, 2))
    if len(first) < 2 or threads == 1:
        yield from map(run, chain(first, batches))
        return
    workers, running = min(MAX_WORKERS, threads), deque[Future[Result]]()
    pool = _limited_pool(workers)
    try:
        for batch in chain(first, batches):
            running.append(pool.submit(run, batch))
            if len(running) > workers:
                yield running.popleft().result()
        yield from (each.result() for each in running)
    finally:
        pool.shutdown(cancel_futures=True)


def _limited_pool(workers: int) -> ThreadPoolExecutor:
    """A worker's limit also becomes the default for new threads, so that is put back at once."""
    pool, together = ThreadPoolExecutor(workers), threading.Barrier(workers)

    def limit(threads: int) -> int:
        default = torch.get_num_threads()  # a thread's first call applies it
        together.wait()
        torch.set_num_threads(threads)
        return default

    with _STARTING, ThreadPoolExecutor(1) as other:
        default, *_ = pool.map(limit, [threads_for_each_worker()] * workers)
        other.submit(torch.set_num_threads, default)
    return pool
