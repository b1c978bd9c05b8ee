"""Sharing the cores between folds and BLAS. There are as many as BLAS may use when a call begins."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, contextmanager
from contextvars import ContextVar
from functools import cache
from itertools import islice
from threading import Lock
from typing import Any, TypeVar

from modelsel._service import plan
from modelsel._service.task import Task

_Item = TypeVar("_Item")
_Answer = TypeVar("_Answer")

_FEWEST_WEIGHTS_FOR_BLAS_THREADS = 1500
_LEAST_WORK_FOR_BLAS_THREADS = 2e7  # rows times weights, where BLAS only multiplies
_BLOCKS_PER_WORKER = 4
_LEAST_WORK_FOR_FOLD_THREADS = 3e5  # rows times weights: with less, the threads only wait for Python's lock

_cores: ContextVar[int] = ContextVar("cores", default=0)
_limits: list[Any] = []
_lock = Lock()


@cache
def _controller() -> Any:
    from threadpoolctl import ThreadpoolController  # finding the loaded libraries takes milliseconds

    return ThreadpoolController().select(user_api="blas")


def cores() -> int:
    return _cores.get() or min((each.num_threads for each in _controller().lib_controllers), default=1)


@contextmanager
def _limited(n_cores: int, n_threads: int) -> Iterator[None]:
    token = _cores.set(n_cores)
    with _lock:
        _limits.append(_controller().limit(limits=n_threads))
    try:
        yield
    finally:
        _cores.reset(token)
        # The limit is the whole process's, and threads leave in any order: always undo the latest.
        with _lock:
            _limits.pop().restore_original_limits()


def blas_threads(task: Task) -> AbstractContextManager[None]:
    """One BLAS thread for all but large problems.

    NumPy and SciPy each bring a BLAS whose idle threads spin, so work that alternates between the two
    in short calls is several times slower with threads than without.
    """
    n_weights = len(task.layout.layer)
    is_large = n_weights >= _FEWEST_WEIGHTS_FOR_BLAS_THREADS and (
        plan.form_of(task) is plan.Form.DENSE or n_weights * len(task.rows) >= _LEAST_WORK_FOR_BLAS_THREADS
    )
    return _limited(cores(), cores() if is_large else 1)


def one_core() -> AbstractContextManager[None]:
    return _limited(1, 1)


def over_folds(task: Task, work: Callable[[_Item], _Answer], folds: Sequence[_Item]) -> list[_Answer]:
    workers = min(cores(), len(folds))
    # SciPy's Cholesky factorization holds Python's lock, and is all that these folds do.
    only_factors = plan.is_ridge(task) and plan.form_of(task) is plan.Form.DENSE
    if workers == 1 or only_factors or len(task.rows) * len(task.layout.layer) < _LEAST_WORK_FOR_FOLD_THREADS:
        return [work(fold) for fold in folds]
    with _limited(cores(), 1), ThreadPoolExecutor(workers) as pool:
        return list(pool.map(work, folds))


def over_blocks(
    work: Callable[..., _Answer], blocks: Iterable[tuple[Any, ...]], count: int
) -> Iterator[_Answer]:
    """In order, on threads or on the workers that `joblib.parallel_config` names."""
    if count == 1:
        yield from (work(*block) for block in blocks)
        return
    from joblib import Parallel, delayed, effective_n_jobs

    n_jobs = None if effective_n_jobs(None) > 1 else cores()
    calls, batch = (delayed(work)(*each) for each in blocks), _BLOCKS_PER_WORKER * effective_n_jobs(n_jobs)
    with _limited(cores(), 1), Parallel(n_jobs, prefer="threads") as parallel:
        for _ in range(0, count, batch):  # so that few answers wait to be merged
            yield from parallel(islice(calls, batch))
