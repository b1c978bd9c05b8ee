"""Sharing the cores between our threads and BLAS. There are as many as BLAS may use when a call begins."""

import os
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack, closing, contextmanager, nullcontext
from contextvars import ContextVar, copy_context
from functools import cache, partial
from itertools import islice
from threading import Lock
from typing import Any, TypeVar

from modelsel._runtime.crew import Crew
from modelsel._runtime.deadline import stopped_by_errors

_Item = TypeVar("_Item")
_Answer = TypeVar("_Answer")

_BLOCKS_PER_WORKER = 4
_THREAD_VARIABLES = ("VECLIB_MAXIMUM_THREADS", "OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS")

_cores: ContextVar[int] = ContextVar("cores", default=0)
_crew: ContextVar[Crew | None] = ContextVar("crew", default=None)
_lock = Lock()


def _controller() -> Any:
    return _find_libraries("scipy.linalg" in sys.modules)


@cache
def _find_libraries(has_scipy: bool) -> Any:
    """Find the loaded BLAS libraries. That takes milliseconds, so it is repeated only once SciPy adds its own."""
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController().select(user_api="blas")


def _blas_threads() -> list[int]:
    return [library.num_threads for library in _controller().lib_controllers]


def cores() -> int:
    return _cores.get() or min(_blas_threads() or _limits_of_the_process())


def cores_for(n_jobs: int | None) -> int:
    """Read the setting `n_jobs`. As in joblib, -1 is one for each core and -2 leaves one free."""
    if n_jobs is None:
        return cores()
    return n_jobs if n_jobs > 0 else max(_limits_of_the_process()[0] + 1 + n_jobs, 1)


def _limits_of_the_process() -> list[int]:
    """List the usable cores and the thread variables, for a BLAS that threadpoolctl does not see, as Apple's."""
    usable = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    # OpenMP takes a list, with a number for each level of nesting.
    given = [os.environ.get(name, "").partition(",")[0].strip() for name in _THREAD_VARIABLES]
    return [usable, *(int(text) for text in given if text.isdecimal() and int(text))]


def one_blas_thread() -> AbstractContextManager[None]:
    """Leave the cores to our own threads."""
    return _limited(cores(), _crew.get())


def one_core() -> AbstractContextManager[None]:
    return _limited(1, None)


@contextmanager
def _limited(n_cores: int, crew: Crew | None) -> Iterator[None]:
    """Limit BLAS to one thread.

    Only a thread that really lowers the limit holds it, and that thread releases it.
    Some BLAS libraries have one limit for the whole process. There, a second thread would take the first
    one's limit for the original, and put it back for good after the first had left.
    """
    token, crew_token, limit = _cores.set(n_cores), _crew.set(crew), ExitStack()
    with _lock:
        if max(before := _blas_threads(), default=1) > 1:
            limit.enter_context(_controller().limit(limits=1))
            if _blas_threads() == before:  # another thread controls the library
                limit.close()
    try:
        yield
    finally:
        _cores.reset(token)
        _crew.reset(crew_token)
        with _lock:
            limit.close()


def _on_one_core(work: Callable[..., _Answer], *arguments: Any) -> _Answer:
    """Call `work` on one core. Some BLAS libraries keep a limit for each thread, so each must set its own."""
    with one_core():
        return work(*arguments)


@contextmanager
def own_threads(count: int) -> Iterator[None]:
    """Give so many cores to `map_on_threads`, at any depth. BLAS gets one thread, so their number changes no digit."""
    with closing(Crew(count)) as crew, _limited(count, crew), stopped_by_errors():
        yield


def crew_size() -> int:
    return crew.size if (crew := _crew.get()) else cores()


def lending_the_core() -> AbstractContextManager[None]:
    """For a thread that waits for another."""
    return crew.lending() if (crew := _crew.get()) else nullcontext()


def in_spare_time(step: Callable[[], bool]) -> None:
    """Let idle cores repeat a short step of some work that may be needed later, while it gives True."""
    if (crew := _crew.get()) and crew.size > 1:
        crew.in_spare_time(partial(copy_context().run, _on_one_core, step))


def map_on_threads(work: Callable[[_Item], _Answer], items: Sequence[_Item]) -> list[_Answer]:
    """Call `work` for each item on the free cores. Each call sees the caller's time limit."""
    if min(crew_size(), len(items)) <= 1:
        return [work(item) for item in items]
    with nullcontext() if _crew.get() else own_threads(cores()), _limited(1, crew := _crew.get()):
        assert crew is not None
        return crew.run([partial(copy_context().run, work, item) for item in items], one_core)


def map_in_place_of_blas(work: Callable[[_Item], _Answer], items: Sequence[_Item]) -> Iterable[_Answer]:
    """For parts of a large product. They go to our threads only within `own_threads`, where BLAS has none."""
    return map_on_threads(work, items) if _crew.get() else map(work, items)


def map_on_workers(
    work: Callable[..., _Answer], blocks: Iterable[tuple[Any, ...]], count: int
) -> Iterator[_Answer]:
    """Yield `work` of each block in order, from threads or from the workers that `joblib.parallel_config` names."""
    if count == 1:
        yield from (work(*block) for block in blocks)
        return
    if _crew.get():
        remaining = iter(blocks)
        while own := list(islice(remaining, _BLOCKS_PER_WORKER * crew_size())):
            yield from map_on_threads(lambda block: work(*block), own)
        return
    from joblib import Parallel, delayed, effective_n_jobs

    n_jobs = None if effective_n_jobs(None) > 1 else cores()
    calls = (delayed(_on_one_core)(work, *block) for block in blocks)
    batch = _BLOCKS_PER_WORKER * effective_n_jobs(n_jobs)
    with one_blas_thread(), Parallel(n_jobs, prefer="threads") as parallel:
        for _ in range(0, count, batch):  # so that few answers wait to be merged
            yield from parallel(islice(calls, batch))
