"""The models, regularizers and losses that need no plugin."""

from typing import Any

from modelsel._losses.classification import Logistic, Softmax
from modelsel._losses.negative_binomial import NegativeBinomial
from modelsel._losses.quantile import Quantile
from modelsel._losses.regression import Poisson, Squared
from modelsel._losses.tweedie import Gamma, Tweedie
from modelsel._models.kernel import Kernel
from modelsel._models.linear import Linear
from modelsel._models.mlp import MLP
from modelsel._penalties.group_lasso import GroupLasso
from modelsel._penalties.lasso import ElasticNet, Lasso
from modelsel._penalties.weight_decay import WeightDecay

BUILT_IN: dict[str, dict[str, type[Any]]] = {
    "model": {"linear": Linear, "mlp": MLP, "kernel": Kernel},
    "regularizer": {
        "weight-decay": WeightDecay,
        "lasso": Lasso,
        "elastic-net": ElasticNet,
        "group-lasso": GroupLasso,
    },
    "loss": {
        "squared": Squared,
        "logistic": Logistic,
        "softmax": Softmax,
        "poisson": Poisson,
        "gamma": Gamma,
        "tweedie": Tweedie,
        "negative-binomial": NegativeBinomial,
        "quantile": Quantile,
    },
}

# Plugins could take these names before modelsel had them. Such a plugin keeps its name, so its users' results stay.
_OPEN_TO_PLUGINS = {
    "model": ("kernel",),
    "loss": ("gamma", "tweedie", "negative-binomial", "quantile"),
    "regularizer": ("lasso", "elastic-net", "group-lasso"),
}


# Their classes build on the estimators' tables, so they are looked up there.
CANDIDATES = ("linear", "trees", "additive", "kernel", "nets")


def is_reserved(kind: str, name: str) -> bool:
    if kind == "candidate":
        return name in CANDIDATES
    return name in BUILT_IN.get(kind, ()) and name not in _OPEN_TO_PLUGINS.get(kind, ())
