"""The numerical inverse behind the default `Loss.link`. SciPy's root finders would take one row at a time."""

from collections.abc import Callable

import numpy as np
from numpy.typing import ArrayLike

from modelsel._interfaces.arrays import Bools, Floats

RowFunction = Callable[[Floats], Floats]

_SIZES = np.geomspace(1e-12, 1e12, 961)
_GRID = np.append(0, np.column_stack([_SIZES, -_SIZES]))  # by size, so that a tie goes to the smallest
_MOST_STEPS = 100
_MOST_HALVINGS = 40
_RESIDUAL = 1e-14
_TINY = 1e-308


@np.errstate(all="ignore")
def invert_rows(function: RowFunction, values: ArrayLike) -> Floats:
    """The rows that `function` maps to those of `values`, by damped Newton steps on all rows at once."""
    given = np.asarray(values, dtype=np.float64)
    wanted = given if given.ndim == 2 else given.reshape(-1, 1)
    if np.array_equal(function(wanted), wanted):
        return given
    rows = _interpolated(function, wanted)
    active = np.arange(len(rows))
    for _ in range(_MOST_STEPS):
        active = active[_misfit(function, rows[active], wanted[active]) > _RESIDUAL]
        if not active.size:
            break
        rows[active], moved = _newton_step(function, rows[active], wanted[active])
        active = active[moved]
    return rows.reshape(given.shape)


def _interpolated(function: RowFunction, wanted: Floats) -> Floats:
    """A start from a table of the function. A fixed one could lie outside its domain."""
    table = function(np.tile(_GRID[:, None], wanted.shape[1]))
    starts = np.zeros_like(wanted)
    for start, column, values in zip(starts.T, table.T, wanted.T, strict=True):
        finite = np.isfinite(column)
        levels, first = np.unique(column[finite], return_index=True)
        if levels.size and np.ptp(levels) > 1e-9 * np.abs(levels).max():  # softmax is constant here
            start[:] = np.interp(_stretched(values), _stretched(levels), _GRID[finite][first])
    return starts


def _stretched(values: Floats) -> Floats:
    """A signed logarithm. Far from 0, an exponential mean changes by many decades from one entry to the next."""
    return np.asarray(np.sign(values) * (np.log(np.maximum(np.abs(values), _TINY)) - np.log(_TINY)))


def _newton_step(function: RowFunction, rows: Floats, wanted: Floats) -> tuple[Floats, Bools]:
    """The rows after one step, and which of them came nearer."""
    sizes = 1e-6 * (np.abs(rows) + 1e-3)
    slopes = [
        (function(rows + sizes * unit) - function(rows - sizes * unit)) / (2 * sizes @ unit)[:, None]
        for unit in np.eye(rows.shape[1])
    ]
    jacobians = np.nan_to_num(np.stack(slopes, axis=-1) / _scale(wanted)[:, :, None], posinf=0, neginf=0)
    residuals = (wanted - function(rows)) / _scale(wanted)
    if rows.shape[1] == 1:
        steps = residuals / jacobians[:, 0]
    else:
        steps = (np.linalg.pinv(jacobians, rtol=1e-9) @ residuals[:, :, None])[:, :, 0]
    before, ends, moved = _misfit(function, rows, wanted), rows.copy(), np.zeros(len(rows), dtype=bool)
    for halvings in range(_MOST_HALVINGS):
        waiting = np.flatnonzero(~moved)
        if not waiting.size:
            break
        tried = rows[waiting] + steps[waiting] / 2**halvings
        better = np.isfinite(tried).all(axis=1) & (
            _misfit(function, tried, wanted[waiting]) < before[waiting]
        )
        ends[waiting[better]], moved[waiting[better]] = tried[better], True
    return ends, moved


def _misfit(function: RowFunction, rows: Floats, wanted: Floats) -> Floats:
    return np.asarray(np.linalg.norm((function(rows) - wanted) / _scale(wanted), axis=1))


def _scale(wanted: Floats) -> Floats:
    largest = np.abs(wanted).max(axis=1, keepdims=True)
    return np.where(largest > 0, largest, 1.0)
