"""Features that only the files of format versions 1 to 3 have."""

import attrs
import numpy as np

from modelsel._design.saved import Feature
from modelsel._interfaces.arrays import Floats, Ints


@attrs.frozen(eq=False)
class _Ranked(Feature):
    """Ranks each of `columns` from 0 to 1, by straight lines between quantiles. The arrays have a row for each."""

    columns: Ints
    knots: Floats
    ranks: Floats

    def _ranked(self, X: Floats) -> Floats:
        each = zip(self.columns, self.knots, self.ranks, strict=True)
        return np.reshape([np.interp(X[:, column], *line) for column, *line in each], (-1, len(X))).T


@attrs.frozen(eq=False)
class Cosines(_Ranked):
    """The columns, and then `count` cosines of each rank."""

    count: int = attrs.field(validator=attrs.validators.le(1000))

    saved_as = "waves"

    def __call__(self, X: Floats) -> Floats:
        frequencies = np.arange(1, self.count + 1)
        cosines = np.cos(np.pi * self._ranked(X)[:, :, None] * frequencies) * (1 / frequencies)
        return np.hstack([X, cosines.reshape(len(X), -1)])


@attrs.frozen(eq=False)
class RankScaled(_Ranked):
    """The columns, moved most of the way to their ranks."""

    saved_as = "tamed"

    def __call__(self, X: Floats) -> Floats:
        scaled = X.copy()
        scaled[:, self.columns] = 0.3 * X[:, self.columns] + 0.7 * (self._ranked(X) - 0.5) * np.sqrt(12)
        return scaled
