"""Model selection by the gradient of the validation error."""

from importlib import import_module as _import_module
from typing import TYPE_CHECKING as _TYPE_CHECKING

from modelsel._compare.resampling import resample
from modelsel._data.splits import Holdout
from modelsel._estimators.blend.candidate import Candidate, TrainingRows
from modelsel._interfaces.errors import InputError, ModelselError, PluginError
from modelsel._interfaces.layout import Layout
from modelsel._interfaces.loss import Loss
from modelsel._interfaces.model import ForwardPass, Model
from modelsel._interfaces.regularizer import Regularizer
from modelsel._interfaces.trainer import Trainer
from modelsel._linalg.sweep import Sweep
from modelsel._losses.negative_binomial import NegativeBinomial
from modelsel._losses.quantile import Quantile
from modelsel._losses.tweedie import Tweedie
from modelsel._models.kernel import Kernel
from modelsel._models.linear import Linear
from modelsel._models.mlp import MLP
from modelsel._penalties.group_lasso import GroupLasso
from modelsel._penalties.lasso import ElasticNet, Lasso
from modelsel._penalties.quadratic import Quadratic
from modelsel._penalties.weight_decay import WeightDecay
from modelsel._problem.curvature import Curvature
from modelsel._problem.evaluation import Evaluation
from modelsel._problem.fit import Fit
from modelsel._problem.leave_one_out.evaluation import LeaveOneOutEvaluation
from modelsel._problem.parts import Parts
from modelsel._problem.problem import Problem
from modelsel._registry.hooks import hookimpl
from modelsel._registry.registry import register
from modelsel._search.result import Result
from modelsel._search.run import Run
from modelsel._search.select import select
from modelsel._search.step import Status, Step
from modelsel._search.strategy import SelectionStrategy, strategies, strategy
from modelsel._search.subset_strategy import SubsetStrategy

if _TYPE_CHECKING:
    from modelsel._compare.compare import compare
    from modelsel._compare.comparison import Comparison
    from modelsel._estimators.estimators import AdaptiveClassifier, AdaptiveRegressor
    from modelsel._saving.document import load, save

    __version__: str

# These need pandas and scikit-learn, which are slow to import.
_LAZY = {
    "AdaptiveClassifier": "_estimators.estimators",
    "AdaptiveRegressor": "_estimators.estimators",
    "Comparison": "_compare.comparison",
    "compare": "_compare.compare",
    "load": "_saving.document",
    "save": "_saving.document",
}

__all__ = [
    "MLP",
    "AdaptiveClassifier",
    "AdaptiveRegressor",
    "Candidate",
    "Comparison",
    "Curvature",
    "ElasticNet",
    "Evaluation",
    "Fit",
    "ForwardPass",
    "GroupLasso",
    "Holdout",
    "InputError",
    "Kernel",
    "Lasso",
    "Layout",
    "LeaveOneOutEvaluation",
    "Linear",
    "Loss",
    "Model",
    "ModelselError",
    "NegativeBinomial",
    "Parts",
    "PluginError",
    "Problem",
    "Quadratic",
    "Quantile",
    "Regularizer",
    "Result",
    "Run",
    "SelectionStrategy",
    "Status",
    "Step",
    "SubsetStrategy",
    "Sweep",
    "Trainer",
    "TrainingRows",
    "Tweedie",
    "WeightDecay",
    "compare",
    "hookimpl",
    "load",
    "register",
    "resample",
    "save",
    "select",
    "strategies",
    "strategy",
]

if not _TYPE_CHECKING:  # a type checker would take any misspelt name for one of these

    def __getattr__(name: str) -> object:
        if name == "__version__":
            return _import_module("importlib.metadata").version("modelsel")
        if name not in _LAZY:
            raise AttributeError(f"module 'modelsel' has no attribute {name!r}")
        return getattr(_import_module(f"modelsel.{_LAZY[name]}"), name)

    def __dir__() -> list[str]:
        return [*__all__, "__version__"]
