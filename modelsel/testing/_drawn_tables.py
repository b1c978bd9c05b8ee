"""Tables of many shapes for an estimator, as a Hypothesis strategy."""

from collections.abc import Callable
from typing import Any

import attrs
import numpy as np
import pandas as pd
from hypothesis import strategies as st
from numpy.typing import NDArray
from sklearn.base import is_classifier

from modelsel._interfaces.arrays import Floats
from modelsel._interfaces.loss import Loss
from modelsel._registry.registry import as_part
from modelsel.testing._targets import kinds

_NEW_ROWS = 40
_SHAPES: dict[str, Callable[[Floats], Any]] = {
    "skewed": np.exp,
    "whole": lambda z: np.round(2 * z),
    "gaps": lambda z: np.where(np.arange(len(z)) % 9 == 4, np.nan, z),
    "levels": lambda z: np.array(list("abcd"))[np.searchsorted([-0.6, 0, 0.6], z)],
}


@attrs.frozen(eq=False, repr=False)
class Table:
    """Training rows, and some new ones. `spread` is the scale on which predictions are compared."""

    X: pd.DataFrame
    y: NDArray[Any]
    weights: Floats
    X_new: pd.DataFrame
    spread: float

    def __repr__(self) -> str:
        return f"<{len(self.y)} rows of the columns {', '.join(self.X)}, with y = {self.y[:3].tolist()} and so on>"

    @property
    def numbers(self) -> list[str]:
        return list(self.X.select_dtypes("number"))

    def changed(self, change: Callable[[str, pd.Series], pd.Series]) -> "Table":
        """Change each column of numbers, in the training rows and the new ones alike."""
        X, X_new = (
            frame.assign(**{name: change(name, frame[name]) for name in self.numbers})
            for frame in (self.X, self.X_new)
        )
        return attrs.evolve(self, X=X, X_new=X_new)

    def repeated(self, count: int) -> "Table":
        at = np.tile(np.arange(len(self.y)), count)
        return attrs.evolve(
            self, X=self.X.iloc[at].reset_index(drop=True), y=self.y[at], weights=self.weights[at]
        )


@st.composite
def tables_for(draw: st.DrawFn, estimator: Any, n_targets: int) -> Table:
    """Draw a column `x` and up to three of other shapes, and targets that the estimator's loss takes."""
    n_rows, rng = draw(st.sampled_from([60, 30, 130])), np.random.default_rng(draw(st.integers(0, 2**16)))
    shapes = draw(st.lists(st.sampled_from(sorted(_SHAPES)), max_size=3, unique=True))
    Z = rng.normal(size=(n_rows + _NEW_ROWS, 1 + len(shapes)))
    Z[-3:, 0] *= 3  # some new rows lie beyond the range
    X = pd.DataFrame(
        {"x": Z[:, 0]} | {name: _SHAPES[name](z) for name, z in zip(shapes, Z.T[1:], strict=True)}
    )
    curved = np.column_stack([np.tanh(Z[:, 0]) + 0.5 * Z[:, -1], np.abs(Z[:, 0]) - 0.3 * Z[:, -1]])
    signal = draw(st.sampled_from([0.8, 0.3])) * curved[:n_rows] + 0.5 * rng.normal(size=(n_rows, 2))
    y: NDArray[Any]
    if is_classifier(estimator):
        count = draw(st.sampled_from([2, 3]))
        y, spread = signal[:, 0].argsort().argsort() * count // n_rows, 0.5
    else:
        y = signal if n_targets == 2 else _amounts(as_part(estimator.loss, Loss), signal, rng)
        spread = float(np.std(y.reshape(n_rows, -1)[:, 0]))
    weights = rng.lognormal(0, draw(st.sampled_from([0.0, 0.7])), n_rows)
    return Table(X[:n_rows], y, weights, X[n_rows:], spread)


def _amounts(loss: Loss, signal: Floats, rng: np.random.Generator) -> NDArray[Any]:
    """Make targets that are skewed, and often 0, as far as the loss takes such."""
    if loss.support == "non-negative":
        counts = rng.poisson(np.exp(signal[:, 0]))
        return np.asarray(counts if loss.is_likelihood else rng.gamma(counts))
    return np.exp(signal[:, 0]) if loss.support == "positive" else kinds(loss)[0](signal)
