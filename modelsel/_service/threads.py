"""How many threads BLAS may use."""

from contextlib import AbstractContextManager, nullcontext
from functools import cache
from typing import Any

from modelsel._service.task import Task

_FEWEST_WEIGHTS_FOR_THREADS = 1500


@cache
def _controller() -> Any:
    from threadpoolctl import ThreadpoolController  # finding the loaded libraries takes milliseconds

    return ThreadpoolController().select(user_api="blas")


def blas_threads(task: Task) -> AbstractContextManager[object]:
    """One thread for all but large problems.

    NumPy and SciPy each bring a BLAS whose idle threads spin, so work that alternates between the two
    in short calls is several times slower with threads than without.
    """
    return nullcontext() if len(task.layout.layer) >= _FEWEST_WEIGHTS_FOR_THREADS else one_blas_thread()


def one_blas_thread() -> AbstractContextManager[object]:
    limit: AbstractContextManager[object] = _controller().limit(limits=1)
    return limit
