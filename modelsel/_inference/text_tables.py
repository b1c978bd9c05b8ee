"""A model's coefficients, terms and chosen inputs as text, for the summary, the command line and the report."""

import math
from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np
import pandas as pd

from modelsel._design.design import INTERCEPT
from modelsel._inference.estimates import coefficients
from modelsel._inference.fitted import Fitted
from modelsel._interfaces import capabilities
from modelsel._interfaces.errors import counted
from modelsel._interfaces.loss import Loss

LEVEL = 0.95

_SHRUNK = (
    "They are shrunk toward 0 by the penalty, and so are their intervals, which therefore test nothing. "
    "For a GLM's unpenalized table, name the columns in terms."
)
_CHOSEN = "Those that are 0 are left out. The others have no standard errors, since the same rows chose them."
_TOO_NARROW = (
    "Those that are 0 are left out. The same rows chose the others, so their intervals are too narrow "
    "and test nothing."
)
_FREQUENCY = "An input that few of the folds chose may be there by chance, or stand in for a similar one."


class TextTable(NamedTuple):
    """The first of `rows` is the header, and the first cell of each names it."""

    title: str
    rows: list[list[str]]
    remarks: list[str]

    def lines(self) -> Iterator[str]:
        widths = [max(map(len, column)) for column in zip(*self.rows, strict=True)]
        yield self.title
        for name, *cells in self.rows:
            padded = (cell.rjust(width) for cell, width in zip(cells, widths[1:], strict=True))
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
        yield _coefficients(fitted, most, screen)
    if (terms := fitted.terms()) is not None:
        yield _terms(fitted, terms, most)
    if (frequency := fitted.selection_frequency()) is not None:
        yield _chosen(pd.DataFrame({"kept": fitted.predictor.kept(), "frequency": frequency}), most)


def ratio_name(loss: Loss) -> str | None:
    """Say what the exponential of a coefficient is, if the link is a logit or a logarithm."""
    if (link := capabilities.link_name(loss)) == "log":
        return "ratio of means" if loss.support == "positive" else "rate ratio"
    return "odds ratio" if link in ("logit", "softmax") else None


def shown_coefficients(fitted: Fitted) -> pd.DataFrame:
    table = coefficients(fitted, LEVEL)
    return table[table["estimate"] != 0] if fitted.omits_zeros else table


def _coefficients(fitted: Fitted, most: int, screen: Screen) -> TextTable:
    model, complete, classes = fitted.predictor, shown_coefficients(fitted), fitted.classes
    table = screen.rows(complete)
    ratio, interval = ratio_name(model.loss), f"{LEVEL:.0%} interval"
    rows = [["", "estimate", "std. error", interval, *([ratio, interval] if ratio else [])]]
    for label, estimate, error, *ends in table[:most].itertuples():
        name = label if model.n_outputs == 1 else f"{label[0]}: {label[1]}"
        rows.append([name, _number(estimate), _number(error), _span(*ends)])
        if ratio:
            with np.errstate(over="ignore"):
                cells = [_number(np.exp(estimate)), _span(*np.exp(ends))]
            rows[-1] += ["", ""] if INTERCEPT in (label, label[-1]) else cells
    remarks = _on_the_rest(table, most, "coefficients()")
    if n_left_out := len(complete) - len(table):
        remarks.append(f"Left out {counted(n_left_out, 'row')} of this table, {screen.reason}.")
    if classes is not None:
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
    header = ["", "edf", "kappa", "sd"][: 3 + bool(table["sd"].notna().any())]
    rows = [
        [text, f"{edf:.2f}", f"{kappa:.3g}", _number(sd)][: len(header)]
        for text, edf, kappa, sd in table[:most].itertuples()
    ]
    remarks = _on_the_rest(table, most, "terms_")
    loss, dispersion = fitted.predictor.loss, fitted.dispersion
    if not (loss.is_likelihood or dispersion is None or math.isnan(dispersion)):
        remarks.append(
            f"The noise has a standard deviation of {_number(math.sqrt(dispersion))}."
            if capabilities.is_squared_error(loss)
            else f"The dispersion is {_number(dispersion)}."
        )
    return TextTable("Terms", [header, *rows], remarks)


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


def _on_the_rest(table: pd.DataFrame, most: int, source: str) -> list[str]:
    return (
        [f"There are {len(table) - most:,} more rows. In Python, {source} has them all."]
        if len(table) > most
        else []
    )


def _number(value: float) -> str:
    return "" if math.isnan(value) else f"{value:.4g}"


def _span(low: float, high: float) -> str:
    return "" if math.isnan(low) else f"{_number(low)} to {_number(high)}"
