"""Losses that fit a whole distribution: a scale, a precision, extra zeros or ordered classes."""

import modelsel as ms
from modelsel_distributions._beta import Beta
from modelsel_distributions._location_scale import Normal, Student
from modelsel_distributions._ordinal import Ordinal
from modelsel_distributions._zero_inflated import ZeroInflatedNegativeBinomial, ZeroInflatedPoisson

__all__ = [
    "Beta",
    "Normal",
    "Ordinal",
    "Student",
    "ZeroInflatedNegativeBinomial",
    "ZeroInflatedPoisson",
    "modelsel_losses",
]


@ms.hookimpl
def modelsel_losses() -> dict[str, type[ms.Loss]]:
    return {
        "normal": Normal,
        "student": Student,
        "beta": Beta,
        "ordinal": Ordinal,
        "zero-inflated-poisson": ZeroInflatedPoisson,
        "zero-inflated-negative-binomial": ZeroInflatedNegativeBinomial,
    }
