"""Finding the categories that a table hides: a number that names a unit, the day of the year, or two inputs together.

Each would be one more random effect, and there are too many to fit them all. So a quick test on the residuals of
a rough additive model picks the few that are worth the time. The learners then tune those as any other category.
"""

from collections.abc import Iterator
from itertools import combinations
from typing import NamedTuple

import attrs
import numpy as np
import pandas as pd

from modelsel._design.encoding import has_many_levels
from modelsel._design.extended import Derived, Extended, keys_of
from modelsel._interfaces import capabilities
from modelsel._interfaces.arrays import Floats, Ints
from modelsel._interfaces.errors import InputError, listed
from modelsel._learners.inputs import MOST_PLAIN_LEVELS, encoding_of
from modelsel._learners.out_of_fold import constant_problem, covering_folds
from modelsel._learners.rows import TrainingRows, sample_of, with_offset
from modelsel._problem.problem import folds_of

_FEWEST_ROWS, _MOST_ROWS, _MOST_CELLS = 100, 30_000, 2e6
_MOST_OUTPUTS = 10  # each level has a weight for each
_MOST_DERIVED = 3
_MOST_PAIRED, _MOST_PAIRED_VALUES = 8, 31  # inputs, and the values of a number among them
_BINS, _SWEEPS, _ROWS_OF_A_PRIOR = 16, 4, 3.0
_PRIORS = (0.5, 3.0, 20.0)  # the noise's variance over that of the levels
_CLEAR_GAIN, _LEAST_GAIN = 3.0, 0.02  # in standard errors, and of the residuals' variance


class _Option(NamedTuple):
    name: str
    positions: tuple[int, ...]
    by_day: bool = False


def with_structure(rows: TrainingRows) -> tuple[TrainingRows, list[str]]:
    """Extend the rows' encoding by the categories that predict what their inputs alone miss. Also give a note."""
    plain = encoding_of(rows)
    at = sample_of(rows, min(_MOST_ROWS, _MOST_CELLS / max(len(plain.used), 1)))
    if plain.reads_sparse or len(at) < _FEWEST_ROWS or rows.n_outputs > _MOST_OUTPUTS:
        return rows, []
    try:
        chosen = _Screen(rows, at).chosen()
    except InputError:  # the rows cannot be split into folds
        return rows, []
    if not chosen:
        return rows, []
    derived = tuple(
        Derived.learn(name, np.array(positions), by_day, rows.X, rows.weights)
        for name, positions, by_day in chosen
    )
    levels = [*(each.n_levels for each in plain.used), *(len(each.shares) for each in derived)]
    design = Extended(
        plain.columns, plain.terms, plain.centred, has_many_levels(levels, len(rows.y)), derived
    )
    return attrs.evolve(rows, X=design.completed(rows.X), design=design), [
        f"also read as categories: {listed([each.name for each in chosen])}"
    ]


class _Screen:
    def __init__(self, rows: TrainingRows, at: Ints) -> None:
        self._rows, self._at, self._used = rows, at, encoding_of(rows).used
        self._values = rows.X[at, : len(self._used)]
        self._counts = [len(pd.unique(cells)) for cells in self._values.T]

    def chosen(self) -> list[_Option]:
        """Take the best option, take its effect off the residuals, and try the others again."""
        pairable = [at for at in range(len(self._used)) if self._can_pair(at)]
        if not (singles := list(self._singles())) and len(pairable) < 2:
            return []
        rows, folds = self._rows, np.zeros(len(self._rows.y), dtype=np.intp)
        for number, (_, own) in enumerate(rows.shared(covering_folds)):
            folds[own] = number
        self._folds, self._weights = folds[self._at], rows.weights[self._at] / rows.weights[self._at].mean()
        residuals, sizes = self._additive_residuals()
        pairs = combinations(sorted(sorted(pairable, key=lambda at: -sizes[at])[:_MOST_PAIRED]), 2)
        options = [
            *singles,
            *(_Option(" by ".join(self._used[at].name for at in pair), pair) for pair in pairs),
        ]
        codes = {each: _codes(keys_of(self._values[:, each.positions], each.by_day)) for each in options}
        options = [each for each in options if self._is_new(each, codes[each].max())]
        chosen = list[_Option]()
        while len(chosen) < _MOST_DERIVED:
            gains = {each: gain for each in options if (gain := self._gain(codes[each], residuals))}
            if not gains:
                break
            chosen.append(best := max(gains, key=gains.__getitem__))
            options = [each for each in gains if each is not best]
            residuals = residuals - self._means(codes[best], residuals, _PRIORS[0])
        return chosen

    def _singles(self) -> Iterator[_Option]:
        for date in (each for each in self._rows.design.calendars if "yearly" in each.harmonics):
            yield _Option(f"the day of the year of {date.name}", (date.position,), by_day=True)
        for at, column in enumerate(self._used):
            if column.name in self._rows.design.summaries:
                continue
            if not column.n_levels and MOST_PLAIN_LEVELS < self._counts[at] <= len(self._at) / 2:
                yield _Option(f"each value of {column.name}", (at,))

    def _can_pair(self, at: int) -> bool:
        has_few = (
            self._counts[at] <= _MOST_PAIRED_VALUES and self._used[at].name not in self._rows.design.summaries
        )
        return has_few or bool(self._used[at].n_levels)

    def _is_new(self, option: _Option, n_levels: int) -> bool:
        """Trees and splines can tell a few levels apart by themselves, and a pair must be more than its parts."""
        parts = [self._counts[at] for at in option.positions] if len(option.positions) > 1 else []
        return n_levels > max([MOST_PLAIN_LEVELS, *parts])

    def _additive_residuals(self) -> tuple[Floats, list[float]]:
        """Backfit the loss's gradient at a constant. Also give the size of each input's effect."""
        rows, at, weights = self._rows, self._at, self._weights
        constant = folds_of(rows.shared(constant_problem)).starts.constant.weights
        outputs = with_offset(rows, np.tile(constant, (len(at), 1)), at)
        residuals = rows.loss.gradient(outputs, rows.targets[at])
        if capabilities.is_squared_error(rows.loss):  # several targets have their own units
            residuals = residuals / (residuals.std(axis=0) + 1e-100)
        parts = list(self._parts())
        effects = [np.zeros_like(residuals) for _ in parts]
        for _ in range(_SWEEPS):
            for effect, (codes, within) in zip(effects, parts, strict=True):
                residuals = residuals + effect
                effect[:] = self._means(codes, residuals, _ROWS_OF_A_PRIOR)
                if within is not None:
                    effect += within * self._means(codes, within * residuals, _ROWS_OF_A_PRIOR)
                residuals = residuals - effect
        sizes = [float(weights @ np.square(effect).sum(axis=1)) for effect in effects]
        return residuals, sizes

    def _parts(self) -> Iterator[tuple[Ints, Floats | None]]:
        """Give each input's levels, or its bins and each row's standardized place within its bin. Cycles come last."""
        columns = np.hstack([self._values, encoding_of(self._rows).phases(self._values)])
        for at, cells in enumerate(columns.T):
            codes = _codes(cells)
            if codes.max() <= MOST_PLAIN_LEVELS or (at < len(self._used) and self._used[at].n_levels):
                yield codes, None
                continue
            ranks = pd.Series(cells).rank(pct=True).fillna(-1).to_numpy()[:, None]
            codes = _codes(np.ceil(ranks[:, 0] * min(_BINS, codes.max() // 3)))
            within = ranks - self._means(codes, ranks, 1e-9)
            yield codes, within / np.sqrt(self._means(codes, np.square(within), 1e-9) + 1e-12)

    def _means(self, codes: Ints, residuals: Floats, prior: float) -> Floats:
        sums = np.column_stack([np.bincount(codes, self._weights * each) for each in residuals.T])
        return np.asarray((sums / (np.bincount(codes, self._weights) + prior)[:, None])[codes])

    def _gain(self, codes: Ints, residuals: Floats) -> float:
        """Give the share of the squared residuals that the other folds' level means remove, if that is clear."""
        cells, weights = codes * (self._folds.max() + 1) + self._folds, self._weights

        def of_others(each: Floats) -> Floats:
            return np.asarray(np.bincount(codes, each)[codes] - np.bincount(cells, each)[cells])

        sums = np.column_stack([of_others(weights * each) for each in residuals.T]) * (codes > 0)[:, None]
        masses, total = of_others(weights), weights @ np.square(residuals).sum(axis=1)
        means = (sums / (masses + prior)[:, None] for prior in _PRIORS)
        gains = max((weights * (each * (2 * residuals - each)).sum(axis=1) for each in means), key=np.sum)
        is_clear = gains.sum() > max(_CLEAR_GAIN * np.sqrt(len(gains)) * gains.std(), _LEAST_GAIN * total)
        return float(gains.sum() / total) if is_clear else 0.0


def _codes(keys: Floats) -> Ints:
    """Number the distinct keys from 1. A gap is 0."""
    return np.asarray(pd.factorize(keys)[0] + 1)
