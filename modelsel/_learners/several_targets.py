"""Fitting several targets so that none decides the model of another by its scale."""

from functools import reduce

import attrs
import numpy as np

from modelsel._inference.intervals.calibration import OutOfFold, Validated
from modelsel._interfaces import capabilities
from modelsel._interfaces.arrays import Floats
from modelsel._learners.learner import Learner
from modelsel._learners.learnt import Learnt
from modelsel._learners.rows import TrainingRows, counted, has_all_rows, with_offset
from modelsel._runtime.deadline import share_of_time
from modelsel._search.step import Status

_MOST_APART = 10  # the time grows with their number


def fit_targets(learner: Learner, rows: TrainingRows) -> Learnt:
    """Give a few targets a blend each. Otherwise they share a model, and are first brought to one spread."""
    if rows.n_outputs == 1 or not capabilities.is_squared_error(rows.loss) or not has_all_rows(rows):
        return learner.fit(rows)  # type: ignore[no-any-return]
    targets = with_offset(rows, rows.targets, np.arange(len(rows.y)), -1)
    if learner.is_blend and rows.n_outputs <= _MOST_APART:
        parts = []
        for output, y in enumerate(targets.T):
            with share_of_time(1 / (rows.n_outputs - output)):
                parts.append(learner.fit(attrs.evolve(rows, y=y, targets=y[:, None], offset=None)))
        return _with_offset(rows, _side_by_side(parts))
    units = _spreads(targets[counted(rows)], rows.weights[counted(rows)])
    learnt = learner.fit(attrs.evolve(rows, y=targets / units, targets=targets / units, offset=None))
    return _with_offset(rows, _enlarged(learnt, units))


def _spreads(targets: Floats, weights: Floats) -> Floats:
    """Give each target's standard deviation, or 1 if it is constant."""
    deviations = targets - np.average(targets, axis=0, weights=weights)
    spreads = np.sqrt(np.average(np.square(deviations), axis=0, weights=weights))
    return np.where((np.ptp(targets, axis=0) > 0) & (spreads > 0), spreads, 1.0)


def _enlarged(learnt: Learnt, units: Floats) -> Learnt:
    left_out = learnt.validated and learnt.validated.left_out
    return attrs.evolve(
        learnt,
        members=[attrs.evolve(each, units=tuple(units.tolist())) for each in learnt.members],
        line=None if learnt.line is None else learnt.line * units,
        validated=Validated(OutOfFold(left_out.rows, left_out.means * units)) if left_out else None,
    )


def _side_by_side(parts: list[Learnt]) -> Learnt:
    """Each part's members give 0 for the other targets, and make up for their smaller share in their own."""
    count = len(parts)
    left_out = [each.validated.left_out for each in parts if each.validated]
    names = parts[0].shares or {}
    return Learnt(
        members=[
            attrs.evolve(each, share=each.share / count, units=tuple((count * own).tolist()))
            for part, own in zip(parts, np.eye(count), strict=True)
            for each in part.members
        ],
        results=[result for part in parts for result in part.results],
        notes=[f"target {number}, {note}" for number, part in enumerate(parts) for note in part.notes],
        status=next((each.status for each in parts if each.status is not Status.CONVERGED), Status.CONVERGED),
        loss=parts[0].loss,
        shares={name: sum((each.shares or {})[name] for each in parts) / count for name in names},
        line=np.hstack([each.line for each in parts if each.line is not None]),
        validated=_in_common(left_out) if len(left_out) == count else None,
    )


def _in_common(left_out: list[OutOfFold]) -> Validated | None:
    rows = reduce(np.intersect1d, (each.rows for each in left_out))
    means = [each.means[np.intersect1d(each.rows, rows, return_indices=True)[1]] for each in left_out]
    return Validated(OutOfFold(rows, np.hstack(means))) if len(rows) else None


def _with_offset(rows: TrainingRows, learnt: Learnt) -> Learnt:
    if learnt.validated is None:
        return learnt
    at, means = learnt.validated.left_out
    return attrs.evolve(learnt, validated=Validated(OutOfFold(at, with_offset(rows, means, at))))
