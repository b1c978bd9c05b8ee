"""The pictures of a fitted estimator."""

from __future__ import annotations

from typing import TYPE_CHECKING

from modelsel._inference import estimates
from modelsel._inference.fitted import Fitted
from modelsel._inference.text_tables import LEVEL, scale_name
from modelsel._interfaces.errors import InputError

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_MOST_TERMS = 24


def drawn(fitted: Fitted, kind: str, term: str | None, ax: Axes | None) -> Axes:
    from modelsel._plots import by_name, terms  # they import matplotlib

    if kind not in ("relevance", "effects", "residuals"):
        raise InputError(f"kind must be 'relevance', 'effects' or 'residuals', not {kind!r}.")
    if term is not None and kind != "effects":
        raise InputError("term chooses among the effects, so pass kind='effects' too.")
    if kind == "relevance":
        names = range(len(fitted.relevance)) if fitted.labels is None else fitted.labels
        return by_name.draw_relevance(list(names), fitted.relevance, ax)
    design = estimates.terms_of(fitted.predictor, f"A plot of the {kind}")
    if kind == "residuals":
        if not (residuals := fitted.findings and fitted.findings.residuals):
            raise InputError(
                "This model has no residuals. Survival models, ordered classes and over two classes have none, nor "
                "has a model that an earlier release saved."
            )
        return terms.draw_residuals(residuals.bins, residuals.ordered, residuals.n_rows, residuals.points, ax)
    if not (texts := design.effects_shown(fitted.results[0].mask)[:_MOST_TERMS] if term is None else [term]):
        raise InputError("The model has only an intercept, and so no effects to draw.")
    pictures = (estimates.pictured(text, estimates.effect(fitted, text, LEVEL)) for text in texts)
    tables = {title: table for each in pictures for title, table in each.items()}
    return terms.draw_effects(tables, [scale_name(fitted.predictor.loss, "y", title) for title in tables], ax)
