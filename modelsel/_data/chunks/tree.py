"""A map and a sum on the current scheduler. Where each task runs, and whether it runs again, is left to Dask."""

from collections.abc import Callable, Iterable, Sequence
from functools import reduce
from typing import Any, TypeVar

from modelsel._interfaces.errors import InputError

_Sum = TypeVar("_Sum")
_Answer = TypeVar("_Answer")

_BRANCHES = 8


def tree_sum(
    work: Callable[..., _Sum | None],
    arguments: Iterable[Sequence[Any]],
    join: Callable[[_Sum, _Sum], _Sum],
    finish: Callable[[_Sum], _Answer],
) -> _Answer:
    """Return `finish` of the sum of `work` over the `arguments`. Each begins with the name to give in an error.

    `join` gets the earlier ones first, so a retry changes no digit. `work` gives None where there are no rows.
    """
    from dask.delayed import delayed

    job = delayed(_Job(work, join, finish), traverse=False)
    sums = [delayed(_work_on)(job, *each) for each in arguments]
    while len(sums) > 1:
        firsts = range(0, len(sums), _BRANCHES)
        sums = [delayed(_add_up)(job, *sums[first : first + _BRANCHES]) for first in firsts]
    answer: _Answer | InputError = delayed(_finish)(job, *sums).compute()
    if isinstance(answer, InputError):
        raise answer
    return answer


def itself(total: _Sum) -> _Sum:
    return total


def or_refusal(work: Callable[..., _Answer], *arguments: Any, prefix: str = "") -> _Answer | InputError:
    """Call `work`, and return any `InputError`. Raised, each worker would log it, and the quickest be reported."""
    for each in arguments:
        if isinstance(each, InputError):
            return each
    try:
        return work(*arguments)
    except InputError as error:
        return InputError(f"{prefix}{error}")


class _Job:
    """A plain object, which Dask sends once and does not look into."""

    def __init__(
        self, work: Callable[..., Any], join: Callable[..., Any], finish: Callable[..., Any]
    ) -> None:
        self.work, self.join, self.finish = work, join, finish

    def add_up(self, *sums: Any) -> Any:
        filled = [each for each in sums if each is not None]
        return reduce(self.join, filled) if filled else None


def _work_on(job: _Job, name: str, *values: Any) -> Any:
    return or_refusal(job.work, name, *values, prefix=f"In {name}: ")


def _add_up(job: _Job, *sums: Any) -> Any:
    return or_refusal(job.add_up, *sums)


def _finish(job: _Job, total: Any) -> Any:
    return InputError("The table has no rows.") if total is None else or_refusal(job.finish, total)
