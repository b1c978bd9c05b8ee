"""Asking any subset strategy which of some weights should stay.

Near given weights, a net's errors are quadratic, as those of a linear regression are. So the strategy gets an ordinary
`Problem` with `Linear()`, whose training and validation rows have the net's own Hessians and validation gradient.
"""

import math
import warnings
from typing import NamedTuple

import attrs
import numpy as np
from scipy.fft import dct
from scipy.linalg import cholesky, solve_triangular

import modelsel as ms
from modelsel_torch._arrays import Bools, Floats, Ints

PRUNERS = ("vobs", "vobd", "obs", "obd")  # they can go to a size in one step
_ROWS_PER_WEIGHT = 3
_TINY = 1e-7  # beside a Hessian with a diagonal of 1


class Expansion(NamedTuple):
    """The errors near `weights`, which are taken to minimize the training cost.

    Attributes:
        training: The training cost's Hessian, which must be positive definite.
        validation, gradient, error: The validation error's Hessian, gradient and value.
    """

    weights: Floats
    training: Floats
    validation: Floats
    gradient: Floats
    error: float

    def part(self, which: Bools) -> "Expansion":
        both = np.ix_(which, which)
        return Expansion(
            self.weights[which], self.training[both], self.validation[both], self.gradient[which], self.error
        )


class Ranker:
    """A strategy, checked before any work.

    Attributes:
        adjusts: Whether the weights that stay follow a removal, as they do for all but vobd and obd.
    """

    def __init__(self, strategy: str | ms.SelectionStrategy, seed: int) -> None:
        if isinstance(strategy, str):
            strategy = ms.strategy(strategy, **({"restarts": 2} if strategy == "mean-field" else {}))
        if isinstance(strategy, ms.SubsetStrategy) and strategy.unit == "hidden":  # here a unit is one weight
            strategy = attrs.evolve(strategy, unit="weight")
        self._strategy, self._seed = strategy, seed
        names = (name for name in PRUNERS if type(strategy) is type(ms.strategy(name)))
        self.name = next(names, "") or self._name_after_a_trial()
        self.adjusts = self.name not in ("vobd", "obd")

    def worth(self, expansion: Expansion) -> Floats:
        """How much the validation error rises without each weight alone."""
        weights, training, validation, gradient, _ = expansion
        inverse = np.linalg.inv(training) if self.adjusts else np.eye(len(weights))
        moves = inverse * (-weights / inverse.diagonal())
        return np.asarray(gradient @ moves + np.einsum("ij,ij->j", moves, validation @ moves) / 2)

    def order(self, expansion: Expansion, size: int | None, stays: Bools, seconds: float = math.inf) -> Ints:
        """List the weights from the first to go to the last, which are those of `stays`.

        If the strategy records a subset of `size`, that ends the list. Otherwise its nearest subsets decide, and
        what they leave open goes by `worth`, as everything does once the time is up.
        """
        masks: dict[int, Bools] = {}
        if seconds:
            for step in sorted(
                self._searched(expansion, size, stays, seconds).history, key=lambda step: -step.score
            ):
                masks[int(step.mask.sum())] = step.mask
        nearest = [] if size is None else sorted(masks, key=lambda each: -abs(each - size))[-2:]
        survival = np.sum([stays, *masks.values()], axis=0)
        return np.lexsort([self.worth(expansion), survival, *(masks[each] for each in nearest), stays])

    def _searched(self, expansion: Expansion, size: int | None, stays: Bools, seconds: float) -> ms.Result:
        strategy = self._strategy
        if size is not None and self.name in PRUNERS:
            options = {
                "size": size - int(stays.sum()),
                "keep": np.flatnonzero(stays).tolist(),
                "choose": None,
            }
            options |= {"fraction": getattr(strategy, "fraction", 0) or 1 - 1e-9}
            strategy = attrs.evolve(strategy, **options)  # type: ignore[misc]
        # A strategy's warnings would be about the size that it chose, which is not used.
        with warnings.catch_warnings(action="ignore", category=UserWarning):
            return ms.select(
                regression(expansion, self._seed),
                strategy,
                kappa=_TINY,
                max_seconds=seconds,
                callback=lambda step: bool(step.mask.sum() == size),
                refit=False,
            )

    def _name_after_a_trial(self) -> str:
        """Half of these weights only do harm."""
        weights, nothing = np.geomspace(4, 0.1, 8), np.zeros(8, dtype=bool)
        expansion = Expansion(weights, np.eye(8), np.eye(8), weights * (np.arange(8) >= 4), 1.0)
        self.name = ""
        history = self._searched(expansion, None, nothing, math.inf).history
        if all(step.mask.all() for step in history):
            raise ms.InputError(
                f"strategy must be one that removes weights, such as 'vobs', but {self._strategy!r} removed none "
                "in a trial."
            )
        return history[-1].strategy


def regression(expansion: Expansion, seed: int) -> ms.Problem:
    """A column for each weight, all of one scale. So a weight's size there says what its removal alone would cost."""
    scales, rng = np.sqrt(expansion.training.diagonal()), np.random.default_rng(seed)
    weights, size = expansion.weights * scales, len(scales)
    n_rows, sides = _ROWS_PER_WEIGHT * (size + 4), []
    for hessian, gradient in (
        (expansion.training, np.zeros(size)),
        (expansion.validation, expansion.gradient),
    ):
        scaled = hessian / scales / scales[:, None]
        # The Hessians were summed in single precision.
        root = cholesky(scaled / 2 + np.diag(1e-5 * scaled.diagonal() + _TINY))
        residuals = solve_triangular(root, gradient / scales / 2, trans="T")
        rows = np.zeros((n_rows, size + 1))
        rows[:size] = np.column_stack([root, root @ weights - residuals])
        rows[size, -1] = math.sqrt(max(expansion.error - residuals @ residuals, 0))
        # A random rotation keeps all sums of products, and makes the rows alike, so that a strategy can resample them.
        for _ in range(2):
            rows = dct(rows * rng.choice([-1, 1], (n_rows, 1)), axis=0, norm="ortho")
        sides.append(math.sqrt(n_rows) * rows)
    table, numbers = np.vstack(sides), np.arange(2 * n_rows)
    split = [(numbers[:n_rows], numbers[n_rows:])]
    return ms.Problem(table[:, :-1], table[:, -1], ms.Linear(bias=False), validation=split, seed=seed)
