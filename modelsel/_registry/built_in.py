"""The parts that need no plugin. Each is imported only when it is asked for, so that a prediction starts quickly."""

BUILT_IN: dict[str, dict[str, str]] = {
    "model": {
        "linear": "modelsel._models.linear:Linear",
        "mlp": "modelsel._models.mlp:MLP",
        "kernel": "modelsel._models.kernel:Kernel",
    },
    "regularizer": {
        "weight-decay": "modelsel._penalties.weight_decay:WeightDecay",
        "lasso": "modelsel._penalties.lasso:Lasso",
        "elastic-net": "modelsel._penalties.lasso:ElasticNet",
        "group-lasso": "modelsel._penalties.group_lasso:GroupLasso",
    },
    "loss": {
        "squared": "modelsel._losses.regression:Squared",
        "logistic": "modelsel._losses.classification:Logistic",
        "binomial": "modelsel._losses.classification:Binomial",
        "softmax": "modelsel._losses.classification:Softmax",
        "poisson": "modelsel._losses.regression:Poisson",
        "gamma": "modelsel._losses.tweedie:Gamma",
        "tweedie": "modelsel._losses.tweedie:Tweedie",
        "negative-binomial": "modelsel._losses.negative_binomial:NegativeBinomial",
        "quantile": "modelsel._losses.quantile:Quantile",
        "cox": "modelsel._losses.cox:Cox",
    },
    "candidate": {
        "linear": "modelsel._learners.linear:LinearLearner",
        "trees": "modelsel._learners.trees:TreeLearner",
        "additive": "modelsel._learners.additive:AdditiveLearner",
        "kernel": "modelsel._learners.kernel:KernelLearner",
        "nets": "modelsel._learners.nets:NetLearner",
    },
}
"""For each kind, the names and where their classes are defined."""


def is_reserved(kind: str, name: str) -> bool:
    return name in BUILT_IN.get(kind, ())
