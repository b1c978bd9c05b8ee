"""An assessment in words and as JSON."""

import math
from typing import Any

from modelsel._frontends.cli.assessment import Assessment, Mean
from modelsel._parts.losses import Poisson, Squared


def comparison(assessment: Assessment) -> str:
    """One sentence on the model against the baseline."""
    gain, baseline = assessment.gain, assessment.baseline_error.value
    share = abs(gain.value) / baseline if baseline else 0.0
    if gain.low > 0:
        return f"The model beats the baseline: its {_measure(assessment)} is {share:.0%} lower."
    if gain.high < 0:
        return f"The model is worse than the baseline: its {_measure(assessment)} is {share:.0%} higher."
    return "The test rows cannot tell the model from the baseline."


def error_rows(assessment: Assessment) -> list[tuple[str, str, str]]:
    """What was measured, then the model's figure and the baseline's."""
    model, baseline = assessment.error, assessment.baseline_error
    rows = [(_measure(assessment), _with_interval(model), _with_interval(baseline))]
    if isinstance(assessment.data.loss, Squared):
        roots = [Mean(*map(math.sqrt, (mean.value, mean.low, mean.high))) for mean in (model, baseline)]
        rows.append((f"its root, in units of {assessment.data.y.name}", *map(_with_interval, roots)))  # type: ignore[arg-type]
    elif wrong := assessment.misclassified:
        rows.append(("misclassified", f"{wrong.value:.1%} ({wrong.low:.1%} to {min(wrong.high, 1):.1%})", ""))
    return rows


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
        "relevance": estimator.relevance_.sort_values(ascending=False, kind="stable").to_dict(),
        "kept": list(estimator.kept_.index[estimator.kept_]),
        "notes": [*data.notes, *assessment.warnings, *estimator._notes],
    }


def _measure(assessment: Assessment) -> str:
    loss = assessment.data.loss
    if loss.is_categorical:
        return "log loss"
    return {Squared: "mean squared error", Poisson: "mean Poisson loss"}.get(type(loss), "mean loss")


def _with_interval(mean: Mean) -> str:
    return f"{mean.value:.4g} ({mean.low:.3g} to {mean.high:.3g})"
