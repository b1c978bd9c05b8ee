"""The models, regularizers and losses that need no plugin."""

from typing import Any

from modelsel._losses.classification import Logistic, Softmax
from modelsel._losses.regression import Poisson, Squared
from modelsel._models.linear import Linear
from modelsel._models.mlp import MLP
from modelsel._penalties.weight_decay import WeightDecay

BUILT_IN: dict[str, dict[str, type[Any]]] = {
    "model": {"linear": Linear, "mlp": MLP},
    "regularizer": {"weight-decay": WeightDecay},
    "loss": {"squared": Squared, "logistic": Logistic, "softmax": Softmax, "poisson": Poisson},
}
