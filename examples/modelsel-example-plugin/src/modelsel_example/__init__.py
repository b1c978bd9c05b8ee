"""One of each thing that a modelsel plugin can offer."""

import modelsel as ms
from modelsel_example.candidate import Neighbours
from modelsel_example.column import Angle
from modelsel_example.distribution import GammaShape
from modelsel_example.loss import Huber
from modelsel_example.model import RadialBasis
from modelsel_example.regularizer import WeightElimination
from modelsel_example.strategy import Optuna

__all__ = ["Angle", "GammaShape", "Huber", "Neighbours", "Optuna", "RadialBasis", "WeightElimination"]


@ms.hookimpl
def modelsel_strategies() -> dict[str, type[ms.SelectionStrategy]]:
    return {"optuna": Optuna}


@ms.hookimpl
def modelsel_models() -> dict[str, type[ms.Model]]:
    return {"radial-basis": RadialBasis}


@ms.hookimpl
def modelsel_regularizers() -> dict[str, type[ms.Regularizer]]:
    return {"weight-elimination": WeightElimination}


@ms.hookimpl
def modelsel_losses() -> dict[str, type[ms.Loss]]:
    return {"huber": Huber, "gamma-shape": GammaShape}


@ms.hookimpl
def modelsel_candidates() -> dict[str, type[ms.Candidate]]:
    return {"neighbours": Neighbours}


@ms.hookimpl
def modelsel_columns() -> dict[str, type[ms.ColumnKind]]:
    return {"angle": Angle}
