"""The sections of the report."""

from collections.abc import Iterator
from itertools import groupby, islice
from xml.etree.ElementTree import Element, tostring

import numpy as np
import pandas as pd

from modelsel._design.few_rows import FEWEST_ROWS, TOO_FEW
from modelsel._inference.text_tables import LEVEL, Screen, tables
from modelsel._interfaces.arrays import Floats
from modelsel._interfaces.errors import counted
from modelsel._interfaces.quoting import discreet
from modelsel._report import verdict
from modelsel._report.assessment import Assessment
from modelsel._report.bands import MOST_TERMS, bands
from modelsel._report.chart import Chart
from modelsel._report.effects import effects, main_inputs
from modelsel._report.markup import bar, figure, table, tag

_MOST_RANKED = 20
_MOST_ESTIMATES = 100
_MOST_BINS = 25
_MOST_CLASSES = 12
_MOST_SEARCHES = 6
_GREY = "#b5bec6"
_STYLE = """
body { font: 15px/1.45 system-ui, sans-serif; color: #1c2630; max-width: 1040px; margin: 1.5em auto;
  padding: 0 1em; overflow-wrap: anywhere }
h1 { font-size: 1.6em; margin: 0 } h2 { font-size: 1.15em; margin: 1.4em 0 .2em } p { margin: .4em 0 }
.verdict { font-size: 1.15em; background: #eaf3f9; padding: .6em .8em; margin: .7em 0 }
.warning { background: #fdf1e3; padding: .6em .8em } .aside, th { color: #55626e; font-weight: normal }
.row { display: grid; grid-template-columns: repeat(auto-fill, minmax(300px, 1fr)); gap: .6em 1.2em }
.pair { display: grid; grid-template-columns: repeat(auto-fit, minmax(300px, 1fr)); gap: 0 2em }
.columns { columns: 300px; gap: 1.2em } .columns figure { break-inside: avoid; padding-bottom: 1em }
.columns td:first-child { overflow-wrap: anywhere; min-width: 6em } .columns .bar { width: 5em }
.columns th { font-size: .85em } .columns th:only-child { padding-top: .6em }
.scroll { overflow-x: auto } table { border-collapse: collapse; font-variant-numeric: tabular-nums }
td, th { text-align: left; padding: .15em 1em .15em 0; border-bottom: 1px solid #e3e8ec;
  overflow-wrap: break-word; max-width: 20em }
.bar { width: 8em } .bar div { height: .7em; background: #0072b2 }
figure { margin: 0; min-width: 0 } figcaption { font-weight: 600 } svg { max-width: 420px }
text { font-size: 10.5px; fill: #55626e } .grid { stroke: #e3e8ec }
polyline { fill: none; stroke-width: 2 } circle { fill: #0072b2; opacity: .5 } .band { opacity: .2 }
.legend span { display: inline-block; border-left: .8em solid; padding: 0 .8em 0 .3em; line-height: 1 }
"""


def page(assessment: Assessment) -> str:
    data, estimator = assessment.data, assessment.estimator
    title, style = f"A model of {data.y.name}", Element("style")
    style.text = _STYLE
    head = tag(
        "head",
        tag("meta", charset="utf-8"),
        tag("meta", name="viewport", content="width=device-width, initial-scale=1"),
        tag("title", title),
        style,
    )
    body = tag(
        "body",
        tag("h1", title),
        _aside(f"Fitted to {data.n_rows:,} rows and {data.X.shape[1]:,} inputs."),
        tag("p", verdict.comparison(assessment), class_="verdict"),
        *(tag("p", discreet(warning), class_="warning") for warning in assessment.warnings),
        table(verdict.header(assessment), verdict.error_rows(assessment)),
        _aside(f"{verdict.caption(assessment)}. The final model was then fitted again, to all rows."),
        *(tag("p", discreet(sentence)) for sentence in verdict.remarks(assessment)),
        tag("div", _relevance(assessment), _agreement(assessment), *_reliability(assessment), class_="pair"),
        *_estimates(assessment),
        *_effects(assessment),
        *_residuals(assessment),
        tag("h2", "How the model was found"),
        tag(
            "ul", *(tag("li", discreet(note)) for note in (data.task, *data.notes, *assessment.fitted.notes))
        ),
        *_shares(assessment),
        tag("p", f"Status: {estimator.status_.value}"),
        tag("div", *islice(_searches(assessment), _MOST_SEARCHES), class_="row"),
    )
    return "<!doctype html>\n" + tostring(tag("html", head, body, lang="en"), "unicode", "html") + "\n"


def _aside(text: str) -> Element:
    return tag("p", text, class_="aside")


def _estimates(assessment: Assessment) -> Iterator[Element]:
    disclosure = assessment.disclosure
    screen = Screen(
        disclosure.coefficients,
        lambda label: disclosure.class_name(label) if label in disclosure.rare_classes else repr(label),
        f"which would tell of a level or class of {TOO_FEW}",
    )
    for title, (header, *rows), remarks in tables(assessment.fitted, _MOST_ESTIMATES, screen):
        yield tag("section", tag("h2", title), table(header, rows), *map(_aside, remarks))


def _effects(assessment: Assessment) -> Iterator[Element]:
    predictor, mean = assessment.fitted.predictor, "The mean prediction if every row had this value."
    if terms := predictor.design.effects_shown(predictor.members[0].mask):
        title = "Effects of the terms" if len(terms) <= MOST_TERMS else "Effects of the first terms"
        # An effect that counts from a rare level would tell that level's target.
        replaced = {
            text: assessment.disclosure.counts.inputs_with_a_rare_reference(text)
            for text in terms[:MOST_TERMS]
        }
        if drawn := [text for text, inputs in replaced.items() if not inputs]:
            yield from _pictures(
                title, f"What each term adds, with a {LEVEL:.0%} band.", bands(assessment, drawn)
            )
        if others := sorted({position for inputs in replaced.values() for position in inputs}):
            yield from _pictures(
                "Effects of inputs with a rare reference level", mean, effects(assessment, others)
            )
    else:
        main = main_inputs(assessment.fitted.relevance)
        nothing = tag("p", "The effects would show single rows." if main else "No input has an effect.")
        yield from _pictures("Effects of the main inputs", mean, effects(assessment, main) or [nothing])


def _residuals(assessment: Assessment) -> Iterator[Element]:
    residuals = assessment.fitted.findings and assessment.fitted.findings.residuals
    if residuals and len(residuals.bins) > 1:
        predictions, means, spreads = residuals.bins.T
        chart = Chart(predictions, [*(means - spreads), *(means + spreads)], "prediction", "residual")
        chart.bars(predictions, means - spreads, means + spreads)
        chart.dots(predictions, means)
        yield tag("h2", "Residuals")
        yield _aside(
            "If the terms and the loss suit the rows, the dots lie near 0 and each bar reaches about 1 from its dot."
        )
        yield figure("Mean and spread in bins of rows, in units of the noise", chart.svg)


def _pictures(title: str, meaning: str, pictures: list[Element]) -> Iterator[Element]:
    yield tag("h2", title)
    yield _aside(f"{meaning} It shows what the model does, not a cause.")
    yield tag("div", *pictures, class_="columns")


def _relevance(assessment: Assessment) -> Element:
    ranked = assessment.fitted.ranked()
    rows = [
        (name, f"{share:.1%}", bar(share / (ranked.max() or 1)))
        for name, share in ranked[:_MOST_RANKED].items()
    ]
    if len(ranked) > _MOST_RANKED:
        rows.append((f"{len(ranked) - _MOST_RANKED:,} more", f"{ranked[_MOST_RANKED:].sum():.1%}", bar(0)))
    meaning = "Each input's share of the change in the predictions when it is the same in every row."
    return tag("section", tag("h2", "Relevance"), _aside(meaning), table((), rows))


def _shares(assessment: Assessment) -> Iterator[Element]:
    """Show the shares of the candidates, if the model is a blend."""
    if shares := assessment.fitted.shares:
        rows = [(name, f"{share:.1%}", bar(share)) for name, share in shares.items()]
        yield table(("candidate", "share of the blend", ""), rows)


def _agreement(assessment: Assessment) -> Element:
    observed, predicted = assessment.test.y.to_numpy(), assessment.score.predictions
    if assessment.data.loss.is_categorical:
        rare = assessment.disclosure.rare_classes
        classes = sorted(set(assessment.data.y.value_counts().index[:_MOST_CLASSES]) - rare)
        counts = pd.crosstab(observed, predicted).reindex(index=classes, columns=classes, fill_value=0)
        meaning = "Test rows by observed class (down) and predicted class (across)."
        if len(classes) < len(assessment.estimator.classes_):
            meaning += f" These are the {len(classes)} commonest classes."
        if rare:
            meaning += f" Left out {counted(len(rare), 'label')} of {TOO_FEW}."
        picture = table(["", *map(str, classes)], [list(map(str, row)) for row in counts.itertuples()])
    elif len(observed) < FEWEST_ROWS:
        meaning, picture = f"There is no picture, since the test has {TOO_FEW}.", tag("div")
    else:
        meaning = (
            "A dot is the mean of five or more test rows with similar predictions, and its bar reaches a standard "
            "deviation of their observed values each way. On the line, the mean prediction is exact."
        )
        picture = _binned(predicted, observed)
    return tag("section", tag("h2", "Predicted against observed"), _aside(meaning), picture)


def _binned(predicted: Floats, observed: Floats) -> Element:
    """Draw bins of rows, on axes that follow the bins alone. They are unweighted, or a heavy row would show."""
    bins = np.array_split(np.argsort(predicted, kind="stable"), min(len(observed) // FEWEST_ROWS, _MOST_BINS))
    x, y, spread = np.array(
        [(predicted[at].mean(), observed[at].mean(), observed[at].std()) for at in bins]
    ).T
    ends = [min(x.min(), np.min(y - spread)), max(x.max(), np.max(y + spread))]
    chart = Chart(ends, ends, "predicted", "observed")
    chart.line(ends, ends, _GREY)
    chart.bars(x, y - spread, y + spread)
    chart.dots(x, y)
    return chart.svg


def _reliability(assessment: Assessment) -> Iterator[Element]:
    """Draw observed shares against predicted probabilities, if the model is a classifier."""
    if (calibration := assessment.score.calibration) is None:
        return
    if not (is_shown := calibration.n_rows >= FEWEST_ROWS).any():
        return
    classes, both = (
        assessment.estimator.classes_,
        [calibration.predicted[is_shown], calibration.observed[is_shown]],
    )
    event = assessment.disclosure.class_name(classes[1]) if len(classes) == 2 else "the likeliest class"
    ends = [np.min(both), np.max(both)]
    chart = Chart(ends, ends, "predicted probability", "observed share")
    chart.line(ends, ends, _GREY)
    chart.line(both[0], both[1])
    chart.dots(*both)
    meaning = (
        f"Test rows in bins by their probability of {event}. On the grey line, a bin's probability came true."
    )
    yield tag("section", tag("h2", "Calibration"), _aside(meaning), chart.svg)


def _searches(assessment: Assessment) -> Iterator[Element]:
    """Show one search for each kind of model in the blend, and a chart for each of its strategies."""
    predictor, results = assessment.fitted.predictor, assessment.fitted.results
    names = [member.name for member in predictor.members if member.model is not None]
    for name, alike in groupby(zip(names, results, strict=True), lambda pair: pair[0]):
        history = max((result.history for _, result in alike), key=len)
        for strategy, run in groupby(history, lambda step: step.strategy):
            steps = list(run)
            validated = all(step.validation_error is not None for step in steps)
            values = np.array([step.validation_error if validated else step.score for step in steps], float)
            if (finite := np.flatnonzero(np.isfinite(values))).size:
                label = "validation error" if validated else "score (lower is better)"
                # A search that hardly moved would otherwise get ticks of ten digits.
                heights = np.outer(values[finite], [0.999, 1.001])
                chart = Chart([0, 4, len(steps)], heights, "step", label)
                chart.line(finite + 1, values[finite])
                chart.dots(finite + 1, values[finite])
                yield figure(f"{name}: {strategy}" if name else strategy, chart.svg)
