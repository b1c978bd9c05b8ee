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
from modelsel._service.problem import Problem

__all__ = [
    "MLP",
    "Curvature",
    "Evaluation",
    "Fit",
    "Holdout",
    "InputError",
    "Layout",
    "Linear",
    "Loss",
    "Model",
    "ModelselError",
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
    "hookimpl",
    "register",
    "select",
    "strategies",
    "strategy",
]
