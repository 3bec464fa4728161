"""Independent pieces of work, on this machine's cores or on a Dask cluster."""

import os
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache
from typing import Any, TypeVar

from csdsl.diagnostics import error
from csdsl.progress import advance

S = TypeVar("S")
T = TypeVar("T")
R = TypeVar("R")

CORES = min(8, len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1)
_CONNECT_SECONDS = 10
_client: ContextVar[Any] = ContextVar("client", default=None)
_nested: ContextVar[bool] = ContextVar("nested", default=False)


@cache
def _blas() -> Any:
    import scipy.linalg  # noqa: F401  The controller only sees libraries that are loaded.
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController()


@contextmanager
def one_blas_thread() -> Iterator[None]:
    """BLAS threads spin while they wait, which collapses on a busy machine; ours sleep."""
    with _blas().limit(limits=1, user_api="blas"):
        yield


def on_cores(work: Callable[[T], R], items: Sequence[T], stage: str | None = None) -> list[R]:
    """The results in order. NumPy lets go of the interpreter, so threads are enough."""
    if len(items) < 2 or CORES < 2 or _nested.get():
        return [work(item) for item in items]
    # With a core for each piece, this thread takes one, which spares waking another.
    own = int(len(items) <= CORES)
    futures, token = [_pool().submit(work, item) for item in items[own:]], _nested.set(True)
    try:
        return [*map(work, items[:own]), *_collect(futures, stage)]
    finally:
        _nested.reset(token)
        for future in futures:
            future.cancel()


@cache
def _pool() -> ThreadPoolExecutor:
    return ThreadPoolExecutor(CORES, initializer=lambda: _nested.set(True))


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_pool.cache_clear)


def spread(
    work: Callable[[S, T], R], shared: S, items: Sequence[T], stage: str, cores: bool = True
) -> list[R]:
    """`work(shared, item)` for each item, on the cluster if there is one.

    Without `cores`, local items run one after another, for work that changes `shared` or takes long.
    """
    client = _client.get()
    if client is None or len(items) < 2:
        if cores:
            return on_cores(lambda item: work(shared, item), items, stage)
        return [work(shared, item) for item in items]
    import pickle

    from distributed import KilledWorker

    # As a task, not scattered: the scheduler can then send it again when a worker dies.
    sent = client.submit(bytes, pickle.dumps(shared), pure=False)
    futures = [client.submit(_on_worker, work, sent, pickle.dumps(item), pure=False) for item in items]
    try:
        return _collect(futures, stage)
    except (KilledWorker, OSError, ImportError) as failure:
        hint = "check the workers' logs; each needs this version of csdsl and enough memory"
        raise error("cluster", f"the cluster lost the work: {failure}", hint) from None
    finally:
        client.cancel(futures)


def _on_worker(work: Callable[[S, T], R], shared: bytes, item: bytes) -> R:
    import pickle

    with one_blas_thread():
        return work(pickle.loads(shared), pickle.loads(item))


def _collect(futures: Sequence[Any], stage: str | None) -> list[Any]:
    results = []
    for future in futures:
        results.append(future.result())
        if stage:
            advance(stage, len(results), len(futures))
    return results


@contextmanager
def cluster(scheduler: Any) -> Iterator[None]:
    """Send `spread` work to a scheduler's address or a Dask client; None changes nothing."""
    client = _connect(scheduler) if isinstance(scheduler, str) else scheduler
    token = _client.set(client or _client.get())
    try:
        yield
    finally:
        _client.reset(token)
        if client is not scheduler:
            client.close()


def _connect(address: str) -> Any:
    try:
        from distributed import Client
    except ImportError:
        raise error(
            "missing-extra", "a scheduler needs Dask", "install csdsl with its `dask` extra"
        ) from None
    hint = "start `dask scheduler` and at least one `dask worker`, or leave the scheduler out"
    try:
        client = Client(address, timeout=_CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError):
        raise error("cluster", f"no Dask scheduler answers at {address}", hint) from None
    try:
        client.wait_for_workers(1, timeout=_CONNECT_SECONDS)
    except TimeoutError:
        client.close()
        raise error("cluster", f"the scheduler at {address} has no workers", hint) from None
    return client
