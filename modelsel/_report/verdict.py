"""An assessment in words and as JSON."""

import math
from collections.abc import Iterator
from itertools import islice
from typing import Any

import attrs
import numpy as np
import pandas as pd

from modelsel._assessing.assessment import Contest
from modelsel._assessing.scores import INTERVAL_LEVEL, Score
from modelsel._compare.intervals import Mean
from modelsel._inference.fitted import Fitted
from modelsel._inference.text_tables import shown_coefficients, tables
from modelsel._interfaces.arrays import Floats
from modelsel._interfaces.quoting import Quoting, discreet
from modelsel._report.subject import Subject
from modelsel._report.text import aligned, number, printable

_FEW_OF_A_CLASS = 10
_SLACK = 0.02  # of the coverage: many test rows can prove a shortfall that is of no consequence
_MOST_RANKED = 30
_MOST_ESTIMATES = 50
_MOST_ROWS = 5
_BAR_LENGTH = 30
HARMFUL = "Rows that raise the validation error most"


def lines(assessment: Subject) -> Iterator[str]:
    """Give the whole assessment as text."""
    data, fitted, ranked = assessment.data, assessment.fitted, assessment.ranked
    said = [f"Fitted {data.y.name!r} on {data.n_rows:,} rows.", "", caption(assessment)]
    said += [
        *aligned([header(assessment), *error_rows(assessment)]),
        comparison(assessment),
        *remarks(assessment),
        "",
    ]
    said += [*([f"Status: {fitted.status.value}"] if fitted else []), *assessment.notes]
    for table in tables(fitted, _MOST_ESTIMATES) if fitted else ():
        said += ["", *table.lines()]
    if not ranked.empty:
        top = ranked.iloc[:_MOST_RANKED].items()
        bars = aligned((name, f"{share:6.1%}", "#" * round(_BAR_LENGTH * share)) for name, share in top)
        said += ["", "Inputs by relevance", *bars]
    if len(ranked) > _MOST_RANKED:
        said.append(f"  and {len(ranked) - _MOST_RANKED:,} more, which the JSON lists")
    if fitted and not (kept := assessment.estimator.kept_).all():
        said += ["", f"Kept {kept.sum()} of {len(kept)} inputs: {', '.join(map(str, kept.index[kept]))}"]
    if rows := assessment.harmful_rows:
        worst = ", ".join(f"{row} ({gain:.2%})" for row, gain in islice(rows.items(), _MOST_ROWS))
        said += ["", f"{HARMFUL}: {worst}"]
    return map(printable, said)


def on_harmful_rows(assessment: Subject) -> str:
    is_blend = assessment.fitted and assessment.fitted.predictor.is_blend
    counting = "Rows are numbered as in the file" if assessment.data.reading else "Rows are counted from 0"
    return (
        f"Without one of these rows, {'a linear model' if is_blend else 'the model'} would predict the others "
        "better, by about this share of its validation error. Check them for mistakes, but keep those that are "
        f"right. {counting}."
    )


def comparison(assessment: Subject) -> str:
    """Say how the model compares with the best baseline."""
    contest, measure, said = assessment.contest, assessment.measure, []
    if assessment.is_baseline:
        said.append(
            f"The default model was worse than the baseline: its {measure} was {_amount(contest)} higher. "
            "So the baseline was fitted to all rows instead, and is the final model."
        )
    if assessment.hardest is not contest:
        naive = (
            "Kaplan and Meier's curve"
            if assessment.score.curves
            else f"the baseline that repeats {assessment.repeated}"
        )
        said.append(_outcome(assessment.hardest, measure, naive))
    return " ".join(said) or _outcome(contest, measure, "the baseline")


def _outcome(contest: Contest, measure: str, baseline: str) -> str:
    if contest.is_tie:
        margin = "0.01" if contest.is_log_score else "1%"
        return f"The model is as good as {baseline}: their {measure} is within {margin}."
    if contest.is_won:
        amount = "over 99%" if contest.difference > 0.99 and not contest.is_log_score else _amount(contest)
        return f"The model beats {baseline}: its {measure} is {amount} lower."
    if contest.is_lost:
        return f"The model is worse than {baseline}: its {measure} is {_amount(contest)} higher."
    return f"The test rows cannot tell the model from {baseline}."


def _amount(contest: Contest) -> str:
    return number(contest.difference, 2) if contest.is_log_score else f"{contest.difference:,.0%}"


def caption(assessment: Subject) -> str:
    test = assessment.test
    rows = f"{len(test.y):,} {'later rows' if test.time_order else 'rows'}"
    return f"Test error on {rows}{'' if test.groups is None else ' of other groups'} kept aside, with 95% intervals"


def header(assessment: Subject) -> list[str]:
    naive = [f"naive baseline ({assessment.repeated})"] if assessment.naive else []
    if assessment.is_baseline:
        return ["", "final model (the baseline)", "default model (rejected)", *naive]
    return ["", "model", f"baseline ({'linear, one decay' if assessment.reader else 'a constant'})", *naive]


def error_rows(assessment: Subject) -> list[list[str]]:
    """Return rows of what was measured, then the figures of the models that `header` names."""
    contest = assessment.contest
    other = contest.model if assessment.is_baseline else contest.baseline
    scores = [assessment.score, other, *([assessment.naive.baseline] if assessment.naive else [])]
    columns = [_figures(assessment, score) for score in scores]
    return [[label, *(each.get(label, "") for each in columns)] for label in columns[0]]


def remarks(assessment: Subject) -> Iterator[str]:
    """Explain the figures other than the error."""
    score, counts = assessment.score, assessment.test.y.value_counts()
    if (coverage := score.coverage) is not None:
        said = (
            f"Coverage: {INTERVAL_LEVEL:.0%} prediction intervals held {coverage.value:.1%} of the test rows."
        )
        is_short = coverage.high < INTERVAL_LEVEL - _SLACK
        yield f"{said} That is too few, so they are too narrow for such rows." if is_short else said
    if assessment.test.time_order and assessment.fitted and assessment.fitted.predictor.forecast:
        yield (
            "These figures are for forecasts from one date, over a fifth of the table's rows. Those for a shorter time "
            "ahead are usually better, and have narrower intervals."
        )
    if score.auc is not None:
        caveat = f" It is rough, with only {counts.min()} of class {counts.idxmin()} tested."
        said = (
            f"AUC: a test row of a class gets a higher probability of it than a row of another class in "
            f"{score.auc.value:.1%} of pairs, where guessing gives 50%."
        )
        if counts.idxmin() in assessment.disclosure.rare_classes:
            caveat = Quoting(caveat, f" It is rough, with only {counts.min()} of a rare class tested.")
        yield Quoting(said + caveat, said + discreet(caveat)) if counts.min() < _FEW_OF_A_CLASS else said
    if assessment.contest.is_log_score:
        yield "Log score: minus the log of the density or probability given to the observed value. Lower is better."
    if score.horizons is not None:
        first, last = (number(each, 3) for each in score.horizons[[0, -1]])
        yield f"Brier score: the squared error of the chance to survive, at five times from {first} to {last}."
    if score.concordance is not None:
        yield (
            f"Concordance: a test row with an event has a higher hazard than one that outlives it in "
            f"{score.concordance.value:.1%} of pairs, where guessing gives 50%."
        )
    if score.calibration is not None:
        of_what = "" if score.horizons is None else f" of {event_by(score.horizons)}"
        yield (
            f"Calibration: the predicted probabilities{of_what} are "
            f"{100 * score.calibration.error:.1f} percentage points "
            f"from the observed shares on average, where chance alone gives about "
            f"{100 * score.calibration.by_chance:.1f}."
        )


def event_by(horizons: Floats) -> str:
    return f"an event by the time {number(float(np.median(horizons)), 3)}"


def as_json(assessment: Subject) -> dict[str, Any]:
    data, contest, score = assessment.data, assessment.contest, assessment.score
    substitution = [comparison(assessment)] if assessment.is_baseline else []
    return {
        "target": data.y.name,
        "task": "survival"
        if score.curves
        else "classification"
        if data.loss.is_categorical
        else "regression",
        "measure": assessment.measure,
        "rows": data.n_rows,
        "test_rows": len(assessment.test.y),
        "test_error": score.error.value,
        "test_error_interval": [score.error.low, score.error.high],
        "baseline_test_error": assessment.hardest.baseline.error.value,
        **_baselines_as_json(assessment),
        "is_baseline": assessment.is_baseline,
        "rejected_test_error": contest.model.error.value if assessment.is_baseline else None,
        **_figures_as_json(assessment),
        "verdict": comparison(assessment),
        "relevance": assessment.ranked.rename(str).to_dict(),
        **(_estimates_as_json(assessment.estimator, assessment.fitted) if assessment.fitted else {}),
        "harmful_rows": [{"row": row, "gain": gain} for row, gain in assessment.harmful_rows.items()],
        "warnings": list(assessment.warnings),
        "notes": [*data.notes, *assessment.warnings, *substitution, *assessment.notes],
    }


def _baselines_as_json(assessment: Subject) -> dict[str, Any]:
    if assessment.naive is None:
        return {}
    return {
        "linear_test_error": assessment.contest.baseline.error.value,
        "naive_test_error": assessment.naive.baseline.error.value,
        "naive_repeats": assessment.repeated,
    }


def as_saved(assessment: Subject) -> dict[str, Any]:
    """Give `as_json` without what rests on a few rows or quotes a cell."""
    answer, disclosure = as_json(assessment), assessment.disclosure
    answer |= {key: list(map(discreet, answer[key])) for key in ("notes", "warnings")}
    del answer["harmful_rows"]
    if assessment.fitted and "coefficients" in answer:
        answer["coefficients"] = _records(
            disclosure.coefficients(shown_coefficients(assessment.fitted)), "name"
        )
    for label in disclosure.rare_classes:
        del answer["test_rows_by_class"][str(label)]
    return answer


def _estimates_as_json(estimator: Any, fitted: Fitted) -> dict[str, Any]:
    found: dict[str, Any] = {
        "status": fitted.status.value,
        "kept": list(map(str, estimator.kept_.index[estimator.kept_])),
    }
    if fitted.has_table:
        found["coefficients"] = _records(shown_coefficients(fitted), "name")
    for key in ("selection_frequency", "shares"):
        if hasattr(estimator, f"{key}_"):
            found[key] = getattr(estimator, f"{key}_").to_dict()
    if hasattr(estimator, "terms_"):
        found["terms"] = _records(estimator.terms_, "term")
        found["variance_components"] = _records(estimator.variance_components(), "name")
    if fitted.proportionality:
        found["proportional_hazards"] = _records(fitted.proportionality.table(), "term")
    return found


def _records(table: pd.DataFrame, key: str) -> list[dict[str, Any]]:
    """Return the rows as JSON objects, with null for what has no value."""
    named = table.astype(object).where(np.isfinite(table), None).rename_axis([*table.index.names[:-1], key])
    return list(named.reset_index().to_dict("records"))


def _figures_as_json(assessment: Subject) -> dict[str, Any]:
    score, counts = assessment.score, assessment.test.y.value_counts().to_dict()
    if score.coverage is not None:
        return {
            "interval_level": INTERVAL_LEVEL,
            "coverage": score.coverage.value,
            "coverage_interval": [score.coverage.low, score.coverage.high],
            "interval_width": score.width,
        }
    calibration = {
        "calibration_error": score.calibration and score.calibration.error,
        "calibration_error_by_chance": score.calibration and score.calibration.by_chance,
    }
    if score.horizons is not None:
        own, other = score.concordance, assessment.contest.baseline.concordance
        return calibration | {
            "horizons": [float(f"{each:.3g}") for each in score.horizons],
            "concordance": own and own.value,
            "concordance_interval": own and [own.low, own.high],
            "baseline_concordance": other and other.value,
        }
    if not assessment.data.loss.is_categorical:
        return {}
    other = assessment.contest.baseline.auc
    return {
        "test_rows_by_class": {str(each): counts.get(each, 0) for each in assessment.estimator.classes_},
        "misclassified": score.misses.value,
        "auc": score.auc and score.auc.value,
        "auc_interval": score.auc and [score.auc.low, score.auc.high],
        "baseline_auc": other and other.value,
        **calibration,
    }


def _figures(assessment: Subject, score: Score) -> dict[str, str]:
    figures, misses = {assessment.measure: _with_interval(score.error)}, score.misses
    if score.curves:
        if own := score.concordance:
            figures["concordance"] = f"{own.value:.3f} ({own.low:.3f} to {own.high:.3f})"
        return figures | (
            {"calibration error": f"{100 * score.calibration.error:.1f} points"} if score.calibration else {}
        )
    if not assessment.data.loss.is_categorical:
        roots = Mean(*map(math.sqrt, attrs.astuple(misses)))
        figures[f"root mean squared error, in units of {assessment.data.y.name}"] = _with_interval(roots)
        if score.coverage is None or score.width is None:
            return figures
        return figures | {
            f"held by {INTERVAL_LEVEL:.0%} prediction intervals": _as_share(score.coverage),
            "mean width of those intervals": number(score.width, 3),
        }
    figures = (figures if score.error is not misses else {}) | {"misclassified": _as_share(misses)}
    if score.auc:
        figures["AUC"] = f"{score.auc.value:.3f} ({score.auc.low:.3f} to {score.auc.high:.3f})"
    if score.calibration:
        figures.setdefault("AUC", "none: one class is tested")
        figures["calibration error"] = f"{100 * score.calibration.error:.1f} points"
    return figures


def _as_share(mean: Mean) -> str:
    return f"{mean.value:.1%} ({mean.low:.1%} to {mean.high:.1%})"


def _with_interval(mean: Mean) -> str:
    return f"{number(mean.value, 4)} ({number(mean.low, 3)} to {number(mean.high, 3)})"
