"""Giving a net a category's or a cycle's effect in a linear model, in place of its many columns.

A row's effect comes from a fit that did not see that row. Otherwise a rare level's effect would hold the row's
own target, and the net would learn to trust it.
"""

import time
from collections.abc import Sequence

import attrs
import numpy as np
from scipy.sparse import csc_array

from modelsel._data.splits import Split, Splits
from modelsel._estimators.features import Effects
from modelsel._estimators.setup import Setup
from modelsel._estimators.single import fit_single
from modelsel._interfaces import capabilities
from modelsel._interfaces.arrays import Floats, Ints
from modelsel._interfaces.model import Model
from modelsel._interfaces.regularizer import Regularizer
from modelsel._models.linear import Linear
from modelsel._objective.task import Task
from modelsel._problem.problem import copy_of, task_of
from modelsel._registry.registry import as_part
from modelsel._runtime.deadline import time_limit
from modelsel._search.result import Result
from modelsel._tables import limits
from modelsel._tables.columns import Category
from modelsel._tables.encoding import Encoding

MOST_PLAIN_LEVELS = 12

_MOST_UNORDERED_LEVELS = 4
_CLEAR_GAIN = 1 - 1e-9  # more than rounding
_INNER_FOLDS = 5
_SHARE_OF_TIME = 0.3


@attrs.frozen(eq=False)
class Summary:
    """Which encoded columns are read as their effect, and which are `copied` as they are."""

    blocks: Sequence[slice]
    copied: Ints
    n_outputs: int

    @classmethod
    def for_net(cls, encoding: Encoding, n_outputs: int) -> "Summary":
        """Cycles are summed up, and so are the larger categories of a sparse matrix."""
        large = _categories(encoding, MOST_PLAIN_LEVELS) if encoding.is_sparse else []
        return cls([*encoding.cycles.values(), *large], _copied(encoding, large), n_outputs)

    @classmethod
    def for_blend(cls, encoding: Encoding, n_outputs: int) -> "Summary":
        """All larger categories are. Some smaller ones get an effect beside their levels, to order those."""
        large = _categories(encoding, MOST_PLAIN_LEVELS)
        summed = _categories(encoding, _MOST_UNORDERED_LEVELS) if n_outputs == 1 else large
        return cls([*encoding.cycles.values(), *summed], _copied(encoding, large), n_outputs)

    @property
    def width(self) -> int:
        return len(self.copied) + len(self.blocks) * self.n_outputs


def _categories(encoding: Encoding, more_levels_than: int) -> list[slice]:
    pairs = zip(encoding.columns, encoding.blocks, strict=True)
    return [block for each, block in pairs if isinstance(each, Category) and each.width > more_levels_than]


def _copied(encoding: Encoding, replaced: Sequence[slice]) -> Ints:
    """With the first wave of each cycle, from which a model learns how the cycle acts with other inputs."""
    is_copied = np.ones(len(encoding.owners), dtype=bool)
    for block in replaced:
        is_copied[block] = False
    for block in encoding.cycles.values():
        is_copied[block][2:] = False
    return np.flatnonzero(is_copied)


def for_model(setup: Setup, model: Model) -> Setup:
    """The rows as a model that the user named should read them."""
    given = setup.regularizer
    can_follow = given is None or capabilities.follows_encoding(as_part(given, Regularizer))
    summary = Summary.for_net(setup.encoding, setup.n_outputs)
    reads_any_width = model.is_linear and not capabilities.depends_on_rows(model)
    if reads_any_width or not (can_follow and summary.blocks):
        return setup
    deadline = time.time() + _SHARE_OF_TIME * (setup.deadline - time.time())
    plain = attrs.evolve(setup, regularizer=None, strategy="auto", deadline=deadline)
    return cross_fitted(setup, fit_single(plain, Linear())[0].results[0], summary)[0]


def cross_fitted(setup: Setup, linear: Result, summary: Summary) -> tuple[Setup, Floats]:
    """The rows with effects, and the outputs of `linear` for each row when it is trained without that row."""
    blocks, copied = summary.blocks, summary.copied
    n_rows, n_outputs = len(setup.weights), setup.n_outputs
    limits.check_cells(n_rows, summary.width, "columns for a net")
    problem = attrs.evolve(setup, regularizer=None, loss=linear.loss).problem(Linear(), leave_one_out=False)[
        0
    ]
    pairs = covering(task_of(problem).splits.pairs, setup)
    with time_limit(time.perf_counter() + setup.deadline - time.time()):
        fits = copy_of(problem, splits=Splits(None, pairs)).evaluate(linear.kappa, start=linear.weights).fits

    def effects_of(weights: Floats, scales: Floats | float = 1.0) -> Effects:
        return _effects(weights.reshape(-1, n_outputs)[:-1], copied, blocks, scales)

    whole = effects_of(linear.weights)
    X, outputs = np.zeros((n_rows, len(whole.sources))), np.zeros((n_rows, n_outputs))
    for fit, (_, rows) in zip(fits, pairs, strict=True):
        X[rows] = effects_of(fit.weights)(held_out := setup.X[rows])
        outputs[rows] = problem.model.outputs(fit.weights, held_out)
    scales = np.ones(X.shape[1])
    for columns in np.flatnonzero(np.diff(whole.matrix.indptr) > 1).reshape(len(blocks), n_outputs):
        scales[columns] = _scale(X[:, columns], outputs, task_of(problem))
    return attrs.evolve(setup, X=X * scales, effects=effects_of(linear.weights, scales)), outputs


def _scale(effect: Floats, outputs: Floats, task: Task) -> float:
    """What gives the effect a size of 1, or 0 if the rows left out are better off without it.

    Enlarged, an effect that is only noise would mislead a net. So would one that is 0 in training but not later,
    as that of the groups themselves is.
    """
    weights, targets = task.data.weights, task.data.targets
    error, without = (weights @ task.loss.value(each, targets) for each in (outputs, outputs - effect))
    return float(effect[weights > 0].var(axis=0).mean() ** -0.5) if error < _CLEAR_GAIN * without else 0.0


def _effects(slopes: Floats, copied: Ints, blocks: Sequence[slice], scales: Floats | float) -> Effects:
    columns = [(np.array([column]), np.ones(1)) for column in copied]
    columns += [(np.arange(block.start, block.stop), each) for block in blocks for each in slopes[block].T]
    rows, values = zip(*sorted(columns, key=lambda column: column[0][0]), strict=True)
    sizes = [len(each) for each in rows]
    data = np.concatenate(values) * np.repeat(np.broadcast_to(scales, len(sizes)), sizes)
    return Effects(csc_array((data, np.concatenate(rows), np.cumsum([0, *sizes])), (len(slopes), len(sizes))))


def covering(pairs: Sequence[Split], setup: Setup) -> list[Split]:
    """The folds, and more among the rows that none of them validates, such as the earliest ones."""
    rest = np.setdiff1d(np.flatnonzero(setup.weights), np.concatenate([rows for _, rows in pairs]))
    units = np.unique(rest if setup.groups is None else setup.groups[rest], return_inverse=True)[1]
    folds = np.random.default_rng([setup.seed, 8]).permutation(units.max(initial=0) + 1)[units] % _INNER_FOLDS
    inner = [(rest[folds != fold], rest[folds == fold]) for fold in np.unique(folds)]
    if len(inner) == 1:  # a single row or group can only learn from the validated rows
        inner = [(np.setdiff1d(np.flatnonzero(setup.weights), rest), rest)]
    return [*pairs, *inner]
