"""Strategies that tune kappa."""

import modelsel as ms
from modelsel_tuning._auto import Auto
from modelsel_tuning._conjugate import ConjugateGradient, SteepestDescent
from modelsel_tuning._descent import GradientDescent
from modelsel_tuning._evidence import Evidence
from modelsel_tuning._lbfgs import LBFGS
from modelsel_tuning._newton import Newton
from modelsel_tuning._online import Online

__all__ = ["modelsel_strategies"]


@ms.hookimpl
def modelsel_strategies() -> dict[str, type[ms.SelectionStrategy]]:
    return {
        "gradient-descent": GradientDescent,
        "conjugate-gradient": ConjugateGradient,
        "steepest-descent": SteepestDescent,
        "lbfgs": LBFGS,
        "newton": Newton,
        "online": Online,
        "evidence": Evidence,
        "auto": Auto,
    }
