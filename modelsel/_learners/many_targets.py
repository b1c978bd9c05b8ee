"""A linear model in which each of many targets has its own decays."""

import attrs
import numpy as np

from modelsel._inference.intervals.calibration import OutOfFold, Validated
from modelsel._interfaces import capabilities
from modelsel._interfaces.arrays import Floats, Ints, issparse
from modelsel._interfaces.errors import listed, warn
from modelsel._learners.chains import is_auto
from modelsel._learners.learnt import Learnt, with_members
from modelsel._learners.rows import has_all_rows, validation_of
from modelsel._learners.single import Single
from modelsel._penalties.weight_decay import WeightDecay
from modelsel._problem.checks import constant_targets
from modelsel._problem.problem import task_of
from modelsel._search.strategy import Strategies

_MOST_SHARING = 10  # more targets are unlikely to want the same decays
_MOST_KAPPA = 1_000_000


def targets_apart(single: Single, strategy: Strategies) -> Single | None:
    """Give the model with decays for each target, if the user asked for that or left the choice to us."""
    rows, X = single.rows, single.inputs.X
    if not (capabilities.is_squared_error(rows.loss) and has_all_rows(rows)) or issparse(X):
        return None
    if single.regularizer is not None:
        return single if single.regularizer.per_output else None
    is_loo = isinstance(validation := validation_of(rows), str) and validation == "loo"
    n_varying = rows.n_outputs - len(constant_targets(rows.targets, rows.weights))
    if n_varying <= _MOST_SHARING or not is_auto(strategy) or is_loo or not X.shape[1]:
        return None
    if X.shape[1] * rows.n_outputs > _MOST_KAPPA:
        return single._replace(regularizer=WeightDecay(per_output=True))
    return single._replace(per_output=True)


def fit_apart(single: Single, strategy: Strategies) -> Learnt:
    """A constant target has no decay to tune. Another stands in for it, and its weights are set afterwards."""
    rows = single.rows
    if not (constant := constant_targets(rows.targets, rows.weights)).size or len(constant) == rows.n_outputs:
        learnt = single.fit(strategy)[0]
    else:
        warn(
            f"y has no variance in target {listed(list(map(str, constant)))}, which is predicted as that constant."
        )
        y, other = rows.targets.copy(), np.setdiff1d(np.arange(rows.n_outputs), constant)[0]
        y[:, constant] = y[:, [other]]
        single = single._replace(rows=attrs.evolve(rows, y=y, targets=y))
        learnt = _with_constants(
            single.fit(strategy)[0], constant, rows.targets[rows.weights.argmax(), constant], single
        )
    task = task_of(single.problem()[0])
    if task.bands is None:
        return learnt
    slopes = learnt.members[0].weights.reshape(-1, rows.n_outputs)[: len(task.bands)]
    shares = _band_shares(
        single.inputs.X, rows.weights, slopes, task.bands, len(task.kappa_names) // rows.n_outputs
    )
    names = [name.removesuffix(", output 0") for name in task.kappa_names[:: rows.n_outputs]]
    means = [
        f"{names[band]} {shares[band].mean():.1%}" for band in np.argsort(-shares.mean(axis=1), kind="stable")
    ]
    return attrs.evolve(
        learnt,
        band_shares=dict(zip(names, shares.tolist(), strict=True)),
        notes=[*learnt.notes, f"mean share of a target's fit: {listed(means)}"],
    )


def _band_shares(X: Floats, weights: Floats, slopes: Floats, bands: Ints, n_bands: int) -> Floats:
    """Give the covariance of each band's part of a prediction with the whole, over the variance of the whole."""
    centred, totals = X - np.average(X, axis=0, weights=weights), np.zeros((n_bands, slopes.shape[1]))
    np.add.at(totals, bands, slopes * ((centred.T * weights) @ (centred @ slopes)))
    variances = totals.sum(axis=0)
    return np.asarray(np.divide(totals, variances, out=np.zeros_like(totals), where=variances > 0))


def _with_constants(learnt: Learnt, outputs: Ints, values: Floats, single: Single) -> Learnt:
    (result,), left_out = learnt.results, learnt.validated and learnt.validated.left_out
    table = result.weights.reshape(-1, single.rows.n_outputs).copy()
    table[:, outputs] = 0
    table[single.inputs.X.shape[1] :, outputs] = values
    if left_out:
        means = left_out.means.copy()
        means[:, outputs] = values
        learnt = attrs.evolve(learnt, validated=Validated(OutOfFold(left_out.rows, means)))
    return with_members(
        attrs.evolve(learnt, results=[attrs.evolve(result, weights=table.ravel())]), weights=table.ravel()
    )
