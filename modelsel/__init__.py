"""Model selection by the gradient of the validation error."""

from importlib import import_module as _import_module
from typing import TYPE_CHECKING as _TYPE_CHECKING

from modelsel._interfaces.errors import InputError, ModelselError, PluginError
from modelsel._interfaces.layout import Layout
from modelsel._interfaces.loss import Loss
from modelsel._interfaces.model import Model
from modelsel._interfaces.regularizer import Regularizer
from modelsel._parts.linear import Linear
from modelsel._parts.mlp import MLP
from modelsel._parts.regularizers import Quadratic, WeightDecay
from modelsel._parts.validation import Holdout
from modelsel._running.comparing.resampling import resample
from modelsel._running.hooks import hookimpl
from modelsel._running.registry import register, strategies, strategy
from modelsel._running.result import Result
from modelsel._running.run import Run
from modelsel._running.select import select
from modelsel._running.step import Status, Step
from modelsel._running.strategy import SelectionStrategy
from modelsel._service.curvature import Curvature
from modelsel._service.evaluation import Evaluation
from modelsel._service.fit import Fit
from modelsel._service.left_out.evaluation import LeaveOneOutEvaluation
from modelsel._service.parts import Parts
from modelsel._service.problem import Problem

if _TYPE_CHECKING:
    from modelsel._frontends.estimators import AdaptiveClassifier, AdaptiveRegressor
    from modelsel._frontends.saving.document import load, save
    from modelsel._running.comparing.compare import compare
    from modelsel._running.comparing.comparison import Comparison

# These need pandas and scikit-learn, which are slow to import.
_LAZY = {
    "AdaptiveClassifier": "_frontends.estimators",
    "AdaptiveRegressor": "_frontends.estimators",
    "Comparison": "_running.comparing.comparison",
    "compare": "_running.comparing.compare",
    "load": "_frontends.saving.document",
    "save": "_frontends.saving.document",
}

__all__ = [
    "MLP",
    "AdaptiveClassifier",
    "AdaptiveRegressor",
    "Comparison",
    "Curvature",
    "Evaluation",
    "Fit",
    "Holdout",
    "InputError",
    "Layout",
    "LeaveOneOutEvaluation",
    "Linear",
    "Loss",
    "Model",
    "ModelselError",
    "Parts",
    "PluginError",
    "Problem",
    "Quadratic",
    "Regularizer",
    "Result",
    "Run",
    "SelectionStrategy",
    "Status",
    "Step",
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
        if name not in _LAZY:
            raise AttributeError(f"module 'modelsel' has no attribute {name!r}")
        return getattr(_import_module(f"modelsel.{_LAZY[name]}"), name)

    def __dir__() -> list[str]:
        return __all__
