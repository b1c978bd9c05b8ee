"""The kinds of model that the default blend tries, sized from the data."""

from collections.abc import Mapping

import attrs
import numpy as np

from modelsel._estimators.features import Components, Cosines, Feature, Ranks, RankScaled, transformed
from modelsel._interfaces.arrays import Floats
from modelsel._interfaces.model import Model
from modelsel._interfaces.regularizer import Regularizer
from modelsel._models.linear import Linear
from modelsel._models.mlp import MLP
from modelsel._penalties.weight_decay import WeightDecay

_MOST_COSINES = 8  # per column
_MOST_COSINE_WEIGHTS = 500
_MOST_NET_INPUTS = 48
_MOST_COMPONENTS = 24
_ROWS_PER_COMPONENT = 8
_NARROW = 8
_LEVELS = (1.0, 0.3)
_SPARSE = {"shrink": 2.5, "output_variance": 2.0}
_SMOOTH = {"shrink": 1.0, "output_variance": 0.25}
_STEP_WORK = 4e8  # rows x outputs x weights squared: the most that a net's training step should take


@attrs.frozen(eq=False)
class Candidate:
    """A model, what it reads, and how it is tuned.

    Attributes:
        evidence: The options of that strategy, or None for "auto".
        levels: Multiples of the default kappa, which the folds start from in turn.
        width: A net's hidden units.
        regularizer: In place of a decay for each input.
    """

    name: str
    model: Model
    features: tuple[Feature, ...] = ()
    evidence: Mapping[str, float] | None = None
    levels: tuple[float, ...] = (1.0,)
    width: int = 0
    regularizer: Regularizer | None = None


LINEAR = Candidate("a linear model", Linear())
# Where rows drift with time, what was tuned on earlier ones can lose to the plainest model.
BASELINE = Candidate("a linear model with one decay", Linear(), regularizer=WeightDecay())


def first_round(X: Floats, n_outputs: int) -> list[Candidate]:
    """All but the linear model, the cheapest first."""
    ranks = Ranks.learn(X)
    candidates, ranked = [], len(ranks.columns)
    cosines = min(_MOST_COSINES, _MOST_COSINE_WEIGHTS // max(ranked * n_outputs, 1))
    if ranked and cosines > 1:
        candidates.append(
            Candidate("a curve per column", Linear(), (Cosines(ranks, cosines),), {"shrink": 1.0})
        )
    for features in [(), (RankScaled(ranks),)][: 2 if ranked else 1]:
        reads: tuple[Feature, ...] = features
        if X.shape[1] > _MOST_NET_INPUTS:
            count = min(_MOST_COMPONENTS, len(X) // _ROWS_PER_COMPONENT)
            reads += (Components.learn(transformed(X, features), count),)
        width = min(_NARROW, max(_affordable(X, reads, n_outputs), 4))
        # Narrow nets on the plain columns may switch inputs off and use few units. All others stay smooth.
        candidates.append(_nets(width, reads, _SMOOTH if reads else _SPARSE, _LEVELS))
    return candidates


def wider(nets: Candidate, X: Floats, n_outputs: int, unexplained: float) -> Candidate | None:
    """Up to three times the units, unless the rows or the time allow hardly more.

    `unexplained` is the share of the error that is left. A net must start with less noise than it can
    reach, or it takes what it has not yet learnt for noise and stays small.
    """
    supported = len(X) * n_outputs // _weights_per_unit(X, nets.features, n_outputs)
    more = min(3 * nets.width, supported, _affordable(X, nets.features, n_outputs))
    level = float(np.clip(unexplained, 0.01, 1))
    return _nets(more, nets.features, _SMOOTH, (level, level / 3)) if more >= 1.5 * nets.width else None


def _nets(
    width: int, features: tuple[Feature, ...], options: Mapping[str, float], levels: tuple[float, ...]
) -> Candidate:
    words = {RankScaled: " on rank-scaled columns", Components: " through principal components"}
    name = f"nets of {width} units" + "".join(words[type(feature)] for feature in features)
    return Candidate(name, MLP((width,)), features, options, levels, width)


def _weights_per_unit(X: Floats, features: tuple[Feature, ...], n_outputs: int) -> int:
    return int(transformed(X[:1], features).shape[1] + 1 + n_outputs)


def _affordable(X: Floats, features: tuple[Feature, ...], n_outputs: int) -> int:
    return int(np.sqrt(_STEP_WORK / (len(X) * n_outputs)) / _weights_per_unit(X, features, n_outputs))
