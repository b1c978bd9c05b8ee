"""A model's coefficients, terms and chosen inputs as text, for the summary, the command line and the report."""

import math
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from modelsel._design.terms.written import INTERCEPT
from modelsel._inference.estimates import coefficients, variance_components
from modelsel._inference.fitted import Fitted
from modelsel._interfaces import capabilities
from modelsel._interfaces.errors import counted
from modelsel._interfaces.loss import Loss

LEVEL = 0.95

_COLUMNS = ["estimate", "std_error", "lower", "upper", "p_value"]
_SHRUNK = (
    "They are shrunk toward 0 by the penalty, and so are their intervals, which therefore test nothing. "
    "For a GLM's unpenalized table, name the columns in terms."
)
_CHOSEN = "Those that are 0 are left out. The others have no standard errors, since the same rows chose them."
_TOO_NARROW = (
    "Those that are 0 are left out. The same rows chose the others, so their intervals are too narrow "
    "and test nothing."
)
_TELLING = "Rows with these words differ most clearly from what the other inputs would predict."
_NOT_PROPORTIONAL = "A small p-value says that the effect changes with time."
_FREQUENCY = "An input that few of the folds chose may be there by chance, or stand in for a similar one."


class TextTable(NamedTuple):
    """The first of `rows` is the header, and the first cell of each names it."""

    title: str
    rows: list[list[str]]
    remarks: list[str]
    is_text: bool = False  # as opposed to numbers, which line up on the right

    def lines(self) -> Iterator[str]:
        widths = [max(map(len, column)) for column in zip(*self.rows, strict=True)]
        yield self.title
        for name, *cells in self.rows:
            padded = (
                cell if self.is_text else cell.rjust(width)
                for cell, width in zip(cells, widths[1:], strict=True)
            )
            yield "  ".join(["", name.ljust(widths[0]), *padded]).rstrip()
        yield from self.remarks


class Screen(NamedTuple):
    """What may be shown of the coefficients: some rows of their table, and a name for each class."""

    rows: Callable[[pd.DataFrame], pd.DataFrame]
    class_name: Callable[[object], str]
    reason: str = ""


_COMPLETE = Screen(lambda table: table, repr)


def tables(fitted: Fitted, most: int, screen: Screen = _COMPLETE) -> Iterator[TextTable]:
    """Give the tables that the model has, with at most `most` rows each."""
    if fitted.has_table:
        written = _coefficients(fitted, most, screen)
        if written.rows[1:] or written.remarks:  # Cox's model has no intercept, so it may have none
            yield written
    if (terms := fitted.terms()) is not None and len(terms):
        yield _terms(fitted, terms, most)
        if fitted.findings and len(fitted.findings.variances) > (not fitted.predictor.loss.is_likelihood):
            table = variance_components(fitted, LEVEL)
            yield text_table(
                "Variance components", table[:most], _on_the_rest(table, most, "variance_components()")
            )
    if fitted.proportionality:
        yield text_table(
            "Test of proportional hazards", fitted.proportionality.table()[-most:], [_NOT_PROPORTIONAL]
        )
    if (frequency := fitted.selection_frequency()) is not None:
        yield _chosen(pd.DataFrame({"kept": fitted.predictor.kept(), "frequency": frequency}), most)
    for position, column in enumerate(fitted.predictor.design.columns):
        if column.telling and fitted.relevance[position]:
            yield _telling(fitted, position, most, screen)


def ratio_name(loss: Loss, output: int = 0) -> str | None:
    """Say what the exponential of a coefficient is, if the link is a logit or a logarithm."""
    if (link := capabilities.link_name(loss, output)) == "log" and (output or loss.is_survival):
        return f"{list(loss.predictors)[output]} ratio"
    if link == "log":
        return "ratio of means" if loss.support == "positive" else "rate ratio"
    return "odds ratio" if link in ("logit", "softmax") else None


def scale_name(loss: Loss, target: str, label: str = "") -> str:
    """Say what the effect of the term with this label is measured in."""
    output = next((at for at, name in enumerate(loss.predictors) if f" {name}: " in f" {label}"), 0)
    if ratio := ratio_name(loss, output):
        return f"log {ratio}"
    is_direct = capabilities.link_name(loss, output) == "identity" and not output
    return f"effect on {target}" if is_direct else "effect on the link's scale"


def text_table(title: str, table: pd.DataFrame, remarks: Sequence[str] = ()) -> TextTable:
    """Write a table of numbers. Its columns `lower` and `upper` become one, and empty ones are left out."""
    columns = {"": [": ".join(map(str, key)) if isinstance(key, tuple) else str(key) for key in table.index]}
    for name, values in table.drop(columns="upper", errors="ignore").items():
        if name == "lower":
            columns[f"{LEVEL:.0%} interval"] = list(map(_span, values, table["upper"]))
        else:
            columns[_HEADINGS.get(name, name.replace("_", " "))] = list(
                map(_FORMATS.get(name, _number), values)
            )
    filled = [[name, *cells] for name, cells in columns.items() if any(cells) or not name]
    return TextTable(title, [list(row) for row in zip(*filled, strict=True)], list(remarks))


def shown_coefficients(fitted: Fitted) -> pd.DataFrame:
    table = coefficients(fitted, LEVEL)
    return table[table["estimate"] != 0] if fitted.omits_zeros else table


def _coefficients(fitted: Fitted, most: int, screen: Screen) -> TextTable:
    model, complete, classes = fitted.predictor, shown_coefficients(fitted), fitted.classes
    table = screen.rows(complete)
    ratios = {name: ratio_name(model.loss, at) for at, name in enumerate(model.loss.predictors)}
    ratio, interval = "ratio" if len(ratios) > 1 else ratio_name(model.loss), f"{LEVEL:.0%} interval"
    intercepts = {INTERCEPT, *model.loss.named_intercepts(0.0)}
    rows = [["", "estimate", "std. error", interval, "p-value", *([ratio, interval] if ratio else [])]]
    for label, estimate, error, *ends, p_value in table[:most].reindex(columns=_COLUMNS).itertuples():
        name = label if model.n_outputs == 1 else f"{label[0]}: {label[1]}"
        rows.append([name, _number(estimate), _number(error), _span(*ends), _p_value(p_value)])
        if ratio:
            with np.errstate(over="ignore"):
                cells = [_number(np.exp(estimate)), _span(*np.exp(ends))]
            predictor, own = ("", label) if model.n_outputs == 1 else label
            rows[-1] += cells if own not in intercepts and ratios.get(predictor, ratio) else ["", ""]
    remarks = _on_the_rest(table, most, "coefficients()")
    if n_left_out := len(complete) - len(table):
        remarks.append(f"Left out {counted(n_left_out, 'row')} of this table, {screen.reason}.")
    if len(ratios) > 1:
        links = [f"{link} for {name}" for name, link in model.loss.predictors.items()]
        remarks.append(f"The estimates are on the scale of each predictor's link: {', '.join(links)}.")
    elif classes is not None and ratios:
        remarks.append(
            "The estimates are in log odds of a later class against an earlier one. Thresholds come last."
        )
    elif classes is not None:
        target = screen.class_name(classes.tolist()[1]) if len(classes) == 2 else "each class"
        remarks.append(
            f"The estimates are in log odds of {target} against {screen.class_name(classes.tolist()[0])}."
        )
    is_shrunk = model.design.shrinks_coefficients
    filled = [column for column in zip(*rows, strict=True) if any(column[1:]) or len(column) == 1]
    rows = [list(row) for row in zip(*filled, strict=True)]
    if fitted.omits_zeros:
        remarks.append(_TOO_NARROW if fitted.uncertainty else _CHOSEN)
    elif is_shrunk:
        remarks.append(_SHRUNK)
    return TextTable("Coefficients (shrunk)" if is_shrunk else "Coefficients", rows, remarks)


def _terms(fitted: Fitted, table: pd.DataFrame, most: int) -> TextTable:
    remarks = _on_the_rest(table, most, "terms_")
    loss, dispersion = fitted.predictor.loss, fitted.dispersion
    if not (loss.is_likelihood or dispersion is None or math.isnan(dispersion)):
        remarks.append(
            f"The noise has a standard deviation of {_number(math.sqrt(dispersion))}."
            if capabilities.is_squared_error(loss)
            else f"The dispersion is {_number(dispersion)}."
        )
    return text_table("Terms", table[:most], remarks)


def _chosen(table: pd.DataFrame, most: int) -> TextTable:
    table = table[table.any(axis=1)].sort_values(["kept", "frequency"], ascending=False, kind="stable")
    rows = [
        [str(name), "yes" if kept else "no", f"{share:.0%}"]
        for name, kept, share in table[:most].itertuples()
    ]
    remarks = [
        _FREQUENCY if rows else "No input was chosen, in any fold.",
        *_on_the_rest(table, most, "selection_frequency_"),
    ]
    return TextTable("Chosen inputs", [["", "kept", "share of folds"], *rows], remarks)


def _telling(fitted: Fitted, position: int, most: int, screen: Screen) -> TextTable:
    column = fitted.predictor.design.columns[position]
    if named := fitted.predictor.loss.predictors:
        names = [f"{name} {way}" for name in named for way in ("higher", "lower")]
        lists = [each for own in column.telling for each in (own.raising, own.lowering)]
    elif fitted.classes is None:
        names = (
            ["higher", "lower"]
            if len(column.telling) == 1
            else [f"target {i // 2} {'lower' if i % 2 else 'higher'}" for i in range(2 * len(column.telling))]
        )
        lists = [each for own in column.telling for each in (own.raising, own.lowering)]
    else:
        names = [f"toward {screen.class_name(each)}" for each in fitted.classes.tolist()]
        lists = [column.telling[0].lowering] * (len(names) == 2) + [own.raising for own in column.telling]
    rows = [[name, ", ".join(map(repr, words))] for name, words in zip(names, lists, strict=True) if words]
    return TextTable(
        f"Words that matter in {column.name}",
        [["prediction", "words"], *rows[:most]],
        [_TELLING],
        is_text=True,
    )


def _on_the_rest(table: pd.DataFrame, most: int, source: str) -> list[str]:
    return (
        [f"There are {len(table) - most:,} more rows. In Python, {source} has them all."]
        if len(table) > most
        else []
    )


def _number(value: float) -> str:
    return "" if math.isnan(value) else f"{value:.4g}"


def _span(low: float, high: float) -> str:
    return "" if math.isnan(low) else f"{_number(low)} to {_number(high) or '?'}"


def _p_value(value: float) -> str:
    return "" if math.isnan(value) else "<0.0001" if value < 1e-4 else f"{value:.2g}"


def _fixed(value: float) -> str:
    return f"{value:.2f}"


_HEADINGS = {
    "std_error": "std. error",
    "p_value": "p-value",
    "adjusted_p_value": "adjusted",
    "aic": "AIC",
    "bic": "BIC",
}
_FORMATS: dict[str, Callable[[float], str]] = {
    "kappa": lambda value: "" if math.isnan(value) else f"{value:.3g}",
    **dict.fromkeys(["p_value", "adjusted_p_value"], _p_value),
    **dict.fromkeys(["edf", "log_likelihood", "aic", "bic"], _fixed),
}
