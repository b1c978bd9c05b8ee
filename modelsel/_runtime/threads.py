"""Sharing the cores between our threads and BLAS. There are as many as BLAS may use when a call begins."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, ExitStack, contextmanager
from contextvars import ContextVar, copy_context
from functools import cache
from itertools import islice
from threading import Lock
from typing import Any, TypeVar

_Item = TypeVar("_Item")
_Answer = TypeVar("_Answer")

_BLOCKS_PER_WORKER = 4

_cores: ContextVar[int] = ContextVar("cores", default=0)
_lock = Lock()


@cache
def _controller() -> Any:
    from threadpoolctl import ThreadpoolController  # finding the loaded libraries takes milliseconds

    return ThreadpoolController().select(user_api="blas")


def _blas_threads() -> list[int]:
    return [library.num_threads for library in _controller().lib_controllers] or [1]


def cores() -> int:
    return _cores.get() or min(_blas_threads())


def one_blas_thread() -> AbstractContextManager[None]:
    """Leave the cores to our own threads."""
    return _limited(cores())


def one_core() -> AbstractContextManager[None]:
    return _limited(1)


@contextmanager
def _limited(n_cores: int) -> Iterator[None]:
    """Only a thread that really lowers the limit holds it, and that thread releases it.

    Some BLAS libraries have one limit for the whole process. There, a second thread would take the first
    one's limit for the original, and put it back for good after the first had left.
    """
    token, limit = _cores.set(n_cores), ExitStack()
    with _lock:
        if max(before := _blas_threads()) > 1:
            limit.enter_context(_controller().limit(limits=1))
            if _blas_threads() == before:  # another thread controls the library
                limit.close()
    try:
        yield
    finally:
        _cores.reset(token)
        with _lock:
            limit.close()


def _on_one_core(work: Callable[..., _Answer], *arguments: Any) -> _Answer:
    """A pool's thread sets its own limit, since other BLAS libraries keep one for each thread."""
    with one_core():
        return work(*arguments)


def map_on_threads(work: Callable[[_Item], _Answer], items: Sequence[_Item]) -> list[_Answer]:
    """Each call sees the caller's time limit."""
    workers = min(cores(), len(items))
    if workers == 1:
        return [work(item) for item in items]
    context = copy_context()
    with one_blas_thread(), ThreadPoolExecutor(workers) as pool:
        return list(pool.map(lambda item: context.copy().run(_on_one_core, work, item), items))


def map_on_workers(
    work: Callable[..., _Answer], blocks: Iterable[tuple[Any, ...]], count: int
) -> Iterator[_Answer]:
    """In order, on threads or on the workers that `joblib.parallel_config` names."""
    if count == 1:
        yield from (work(*block) for block in blocks)
        return
    from joblib import Parallel, delayed, effective_n_jobs

    n_jobs = None if effective_n_jobs(None) > 1 else cores()
    calls = (delayed(_on_one_core)(work, *block) for block in blocks)
    batch = _BLOCKS_PER_WORKER * effective_n_jobs(n_jobs)
    with one_blas_thread(), Parallel(n_jobs, prefer="threads") as parallel:
        for _ in range(0, count, batch):  # so that few answers wait to be merged
            yield from parallel(islice(calls, batch))
