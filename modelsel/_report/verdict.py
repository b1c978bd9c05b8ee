"""An assessment in words and as JSON."""

import math
from typing import Any

import attrs

from modelsel._interfaces.capabilities import is_squared_error
from modelsel._losses.regression import Poisson
from modelsel._report.assessment import Assessment, Mean
from modelsel._report.text import number

HEADER = ("", "model", "baseline (linear, one decay)")
_LEAST_DIFFERENCE = 0.01


def comparison(assessment: Assessment) -> str:
    """One sentence on the model against the baseline."""
    gain, baseline = assessment.gain, assessment.baseline_error.value
    share = abs(gain.value) / baseline if baseline else 0.0
    if share < _LEAST_DIFFERENCE:
        return f"The model is as good as the baseline: their {_measure(assessment)} is within 1%."
    if gain.low > 0:
        amount = "over 99%" if share > 0.99 else f"{share:.0%}"
        return f"The model beats the baseline: its {_measure(assessment)} is {amount} lower."
    if gain.high < 0:
        return f"The model is worse than the baseline: its {_measure(assessment)} is {share:.0%} higher."
    return "The test rows cannot tell the model from the baseline."


def caption(assessment: Assessment) -> str:
    return f"Test error on {len(assessment.test.y):,} rows kept aside, with 95% intervals"


def error_rows(assessment: Assessment) -> list[list[str]]:
    """What was measured, then the model's figure and the baseline's."""
    errors = map(_with_interval, (assessment.error, assessment.baseline_error))
    if assessment.data.loss.is_categorical:
        label = "misclassified"
        misses = [
            f"{each.value:.1%} ({each.low:.1%} to {min(each.high, 1):.1%})" for each in assessment.misses
        ]
    else:
        label = f"root mean squared error, in units of {assessment.data.y.name}"
        misses = [_with_interval(Mean(*map(math.sqrt, attrs.astuple(each)))) for each in assessment.misses]
    return [[_measure(assessment), *errors], [label, *misses]]


def as_json(assessment: Assessment) -> dict[str, Any]:
    estimator, data = assessment.estimator, assessment.data
    return {
        "target": data.y.name,
        "task": "classification" if data.loss.is_categorical else "regression",
        "measure": _measure(assessment),
        "rows": len(data.y),
        "test_rows": len(assessment.test.y),
        "test_error": assessment.error.value,
        "test_error_interval": [assessment.error.low, assessment.error.high],
        "baseline_test_error": assessment.baseline_error.value,
        "status": estimator.status_.value,
        "relevance": assessment.fitted.ranked().to_dict(),
        "kept": list(estimator.kept_.index[estimator.kept_]),
        "notes": [*data.notes, *assessment.warnings, *assessment.fitted.notes],
    }


def _measure(assessment: Assessment) -> str:
    loss = assessment.data.loss
    if loss.is_categorical:
        return "log loss"
    if is_squared_error(loss):
        return "mean squared error"
    return "mean Poisson loss" if loss == Poisson() else "mean loss"


def _with_interval(mean: Mean) -> str:
    return f"{number(mean.value, 4)} ({number(mean.low, 3)} to {number(mean.high, 3)})"
