"""The sections of the report."""

from collections.abc import Iterator
from itertools import groupby, islice
from xml.etree.ElementTree import Element

import numpy as np
import pandas as pd

from modelsel._assessing.survival import Curves
from modelsel._design.few_rows import FEWEST_ROWS, TOO_FEW
from modelsel._inference.fitted import Fitted
from modelsel._inference.text_tables import LEVEL, Screen, tables
from modelsel._interfaces.arrays import Floats
from modelsel._interfaces.errors import counted
from modelsel._interfaces.quoting import discreet
from modelsel._report import verdict
from modelsel._report.bands import MOST_TERMS, bands
from modelsel._report.chart import COLOURS, GREY, Chart, legend
from modelsel._report.effects import effects, main_inputs
from modelsel._report.markup import aside, bar, figure, table, tag
from modelsel._report.subject import Subject

_MOST_RANKED = 20
_MOST_ESTIMATES = 100
_MOST_BINS = 25
_MOST_CLASSES = 12
_MOST_SEARCHES = 6


def content(assessment: Subject) -> tuple[str, list[Element]]:
    """Give the title and the sections."""
    data, fitted, shape = assessment.data, assessment.fitted, list(getattr(assessment.data.X, "shape", ()))
    inputs = f" and {counted(shape[1], 'input')}" if len(shape) == 2 else ""
    return f"A model of {data.y.name}", [
        aside(f"Fitted to {data.n_rows:,} rows{inputs}."),
        tag("p", verdict.comparison(assessment), class_="verdict"),
        *(tag("p", discreet(warning), class_="warning") for warning in assessment.warnings),
        table(verdict.header(assessment), verdict.error_rows(assessment)),
        aside(f"{verdict.caption(assessment)}. The final model was then fitted again, to all rows."),
        *(tag("p", discreet(sentence)) for sentence in verdict.remarks(assessment)),
        tag("div", *_relevance(assessment), _agreement(assessment), *_reliability(assessment), class_="pair"),
        *(_estimates(assessment, fitted) if fitted else ()),
        *_effects(assessment),
        *(_residuals(fitted) if fitted else ()),
        *_harmful_rows(assessment),
        tag("h2", "How the model was found"),
        tag("ul", *(tag("li", discreet(note)) for note in (data.task, *data.notes, *assessment.notes))),
        *(_search(fitted) if fitted else ()),
    ]


def _estimates(assessment: Subject, fitted: Fitted) -> Iterator[Element]:
    disclosure = assessment.disclosure
    screen = Screen(
        disclosure.coefficients,
        lambda label: disclosure.class_name(label) if label in disclosure.rare_classes else repr(label),
        f"which would tell of a level or class of {TOO_FEW}",
    )
    for title, (header, *rows), remarks, _ in tables(fitted, _MOST_ESTIMATES, screen):
        yield tag("section", tag("h2", title), table(header, rows), *map(aside, remarks))


def _effects(assessment: Subject) -> Iterator[Element]:
    fitted, mean = assessment.fitted, "The mean prediction if every row had this value."
    if (
        assessment.reader is None
        or assessment.reader.predictor.design.reads_sparse
        or assessment.relevance.empty
    ):
        return
    if fitted and (terms := fitted.predictor.design.effects_shown(fitted.predictor.members[0].mask)):
        title = "Effects of the terms" if len(terms) <= MOST_TERMS else "Effects of the first terms"
        # An effect that counts from a rare level would tell that level's target.
        replaced = {
            text: assessment.disclosure.counts.inputs_with_a_rare_reference(text)
            for text in terms[:MOST_TERMS]
        }
        if drawn := [text for text, inputs in replaced.items() if not inputs]:
            yield from _pictures(
                title, f"What each term adds, with a {LEVEL:.0%} band.", bands(assessment, fitted, drawn)
            )
        if others := sorted({position for inputs in replaced.values() for position in inputs}):
            yield from _pictures(
                "Effects of inputs with a rare reference level", mean, effects(assessment, others)
            )
    else:
        main = main_inputs(assessment.relevance.to_numpy())
        nothing = tag("p", "The effects would show single rows." if main else "No input has an effect.")
        yield from _pictures("Effects of the main inputs", mean, effects(assessment, main) or [nothing])


def _residuals(fitted: Fitted) -> Iterator[Element]:
    residuals = fitted.findings and fitted.findings.residuals
    if residuals and len(residuals.bins) > 1:
        predictions, means, spreads = residuals.bins.T
        chart = Chart(predictions, [*(means - spreads), *(means + spreads)], "prediction", "residual")
        chart.bars(predictions, means - spreads, means + spreads)
        chart.dots(predictions, means)
        yield tag("h2", "Residuals")
        yield aside(
            "If the terms and the loss suit the rows, the dots lie near 0 and each bar reaches about 1 from its dot."
        )
        yield figure("Mean and spread in bins of rows, in units of the noise", chart.svg)


def _harmful_rows(assessment: Subject) -> Iterator[Element]:
    if gains := assessment.harmful_rows:
        rows = [(str(row), f"{gain:.2%}", bar(gain / max(gains.values()))) for row, gain in gains.items()]
        meaning = aside(verdict.on_harmful_rows(assessment))
        yield tag("section", tag("h2", verdict.HARMFUL), meaning, table(("row", "gain", ""), rows))


def _pictures(title: str, meaning: str, pictures: list[Element]) -> Iterator[Element]:
    yield tag("h2", title)
    yield aside(f"{meaning} It shows what the model does, not a cause.")
    yield tag("div", *pictures, class_="columns")


def _relevance(assessment: Subject) -> Iterator[Element]:
    if (ranked := assessment.ranked).empty:
        return
    rows = [
        (str(name), f"{share:.1%}", bar(share / (ranked.max() or 1)))
        for name, share in ranked.iloc[:_MOST_RANKED].items()
    ]
    if len(ranked) > _MOST_RANKED:
        rows.append(
            (f"{len(ranked) - _MOST_RANKED:,} more", f"{ranked.iloc[_MOST_RANKED:].sum():.1%}", bar(0))
        )
    change = "the same in every row" if assessment.fitted else "shuffled"
    meaning = f"Each input's share of the change in the predictions when it is {change}."
    yield tag("section", tag("h2", "Relevance"), aside(meaning), table((), rows))


def _search(fitted: Fitted) -> Iterator[Element]:
    if fitted.shares:
        rows = [(name, f"{share:.1%}", bar(share)) for name, share in fitted.shares.items()]
        yield table(("candidate", "share of the blend", ""), rows)
    yield tag("p", f"Status: {fitted.status.value}")
    yield tag("div", *islice(_searches(fitted), _MOST_SEARCHES), class_="row")


def _agreement(assessment: Subject) -> Element:
    if curves := assessment.score.curves:
        return _survival_curves(curves, str(assessment.data.y.name))
    observed, predicted = assessment.test.y.to_numpy(), assessment.score.predictions
    if assessment.data.loss.is_categorical:
        rare = assessment.disclosure.rare_classes
        shown = set(assessment.data.y.value_counts().index[:_MOST_CLASSES]) - rare
        classes = [each for each in assessment.estimator.classes_.tolist() if each in shown]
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
    return tag("section", tag("h2", "Predicted against observed"), aside(meaning), picture)


def _survival_curves(curves: Curves, time: str) -> Element:
    chart = Chart(
        curves.times, [np.nanmin([curves.predicted, curves.observed]), 1], time, "share that survives"
    )
    for predicted, observed, colour in zip(curves.predicted, curves.observed, COLOURS, strict=False):
        chart.line(curves.times, predicted, colour)
        chart.dots(curves.times[~np.isnan(observed)], observed[~np.isnan(observed)], colour=colour)
    names = {1: ["all rows"], 2: ["lower risk", "higher risk"], 3: ["low risk", "middle risk", "high risk"]}
    meaning = "Test rows in groups by their predicted risk. Lines are the model's curves, and dots Kaplan and Meier's."
    return tag(
        "section",
        tag("h2", "Predicted against observed"),
        aside(meaning),
        chart.svg,
        legend(names[len(curves.predicted)]),
    )


def _binned(predicted: Floats, observed: Floats) -> Element:
    """Draw bins of rows, on axes that follow the bins alone. They are unweighted, or a heavy row would show."""
    bins = np.array_split(np.argsort(predicted, kind="stable"), min(len(observed) // FEWEST_ROWS, _MOST_BINS))
    x, y, spread = np.array(
        [(predicted[at].mean(), observed[at].mean(), observed[at].std()) for at in bins]
    ).T
    ends = [min(x.min(), np.min(y - spread)), max(x.max(), np.max(y + spread))]
    chart = Chart(ends, ends, "predicted", "observed")
    chart.line(ends, ends, GREY)
    chart.bars(x, y - spread, y + spread)
    chart.dots(x, y)
    return chart.svg


def _reliability(assessment: Subject) -> Iterator[Element]:
    """Draw observed shares against predicted probabilities, if the model gives any."""
    if (calibration := assessment.score.calibration) is None:
        return
    if not (is_shown := calibration.n_rows >= FEWEST_ROWS).any():
        return
    both = [calibration.predicted[is_shown], calibration.observed[is_shown]]
    if assessment.score.horizons is not None:
        event = verdict.event_by(assessment.score.horizons)
    else:
        classes = assessment.estimator.classes_
        event = assessment.disclosure.class_name(classes[1]) if len(classes) == 2 else "the likeliest class"
    ends = [np.min(both), np.max(both)]
    chart = Chart(ends, ends, "predicted probability", "observed share")
    chart.line(ends, ends, GREY)
    chart.line(both[0], both[1])
    chart.dots(*both)
    meaning = (
        f"Test rows in bins by their probability of {event}. On the grey line, a bin's probability came true."
    )
    yield tag("section", tag("h2", "Calibration"), aside(meaning), chart.svg)


def _searches(fitted: Fitted) -> Iterator[Element]:
    """Show one search for each kind of model in the blend, and a chart for each of its strategies."""
    predictor, results = fitted.predictor, fitted.results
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
