"""Run tasks on threads or through Dask, and hand back their results in order."""

import os
import sys
import threading
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, contextmanager
from contextvars import copy_context
from functools import cache, lru_cache
from typing import Any

from threadpoolctl import ThreadpoolController

from expr_pca.messages import log

_PROGRESS_SECONDS = 5.0
_cores = threading.Lock()


@cache
def _blas(with_scipy: bool) -> ThreadpoolController:
    """The BLAS libraries that are loaded. SciPy brings one of its own."""
    return ThreadpoolController().select(user_api="blas")


@lru_cache(maxsize=1)
def _pool(workers: int, process: int) -> ThreadPoolExecutor:
    """Kept, since starting threads takes as long as a pass over a small matrix. A forked process makes its own."""
    return ThreadPoolExecutor(workers)


@contextmanager
def _claim_cores(n_tasks: int) -> Iterator[int]:
    """Borrow the threads that BLAS may use, so that tasks do not each start as many again. Nested calls get one."""
    if n_tasks < 2 or not _cores.acquire(blocking=False):
        yield 1
        return
    try:
        blas = _blas("scipy.linalg" in sys.modules)
        # threadpoolctl does not see Apple's Accelerate, which then has no limit to go by.
        workers = max((library.num_threads for library in blas.lib_controllers), default=os.process_cpu_count() or 1)
        with blas.limit(limits=1):
            yield min(workers, n_tasks)
    finally:
        _cores.release()


def one_thread() -> AbstractContextManager[object]:
    """For short work in SciPy's BLAS. Its threads would fight those of NumPy's, which spin a while after a product."""
    return _claim_cores(2)


@contextmanager
def threads(n_tasks: int) -> Iterator[Callable[[Callable[[Any], Any], Iterable[Any]], Iterator[Any]]]:
    """A `map` that runs on several threads and holds only a few results at a time."""
    with _claim_cores(n_tasks) as workers:
        if workers == 1:
            yield map
            return
        pool = _pool(workers, os.getpid())

        def ordered_map(func: Callable[[Any], Any], items: Iterable[Any]) -> Iterator[Any]:
            context = copy_context()  # it holds np.errstate
            return pool.map(lambda item: context.copy().run(func, item), items, buffersize=2 * workers)

        try:
            yield ordered_map
        except BaseException:  # no task may outlive the pass that it belongs to
            _pool.cache_clear()
            pool.shutdown(cancel_futures=True)
            raise


def on_dask(func: Callable[..., Any], tasks: Sequence[tuple[Any, ...]]) -> Iterator[Any]:
    """`func(*task)` for each task of delayed arguments, on Dask's threads or the active cluster.

    Tasks go in waves, which bounds the results held at once and lets a long pass report its progress.
    """
    import dask

    shared = dask.delayed([func], traverse=False)[0]  # one copy in the graph, however many tasks call it
    reported = time.monotonic()
    with _claim_cores(len(tasks)) as workers:
        cluster = _cluster_threads()
        wave = 2 * (cluster or workers)
        options = {} if cluster else {"num_workers": workers}
        for start in range(0, len(tasks), wave):
            yield from dask.compute(*(shared(*task) for task in tasks[start : start + wave]), **options)
            if time.monotonic() - reported > _PROGRESS_SECONDS and start + wave < len(tasks):
                log.info("  %d of %d blocks read", start + wave, len(tasks))
                reported = time.monotonic()


def _cluster_threads() -> int:
    """The threads of the active dask.distributed client, or 0 without one."""
    if "distributed" not in sys.modules:
        return 0
    try:
        return max(sum(sys.modules["distributed"].default_client().nthreads().values()), 1)
    except ValueError:
        return 0
