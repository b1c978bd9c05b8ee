"""The setting `terms`: one text, or one for each of a loss's predictors."""

from collections.abc import Callable, Mapping

import attrs

from modelsel._design.terms.syntax import parse_unless_auto, respelt
from modelsel._design.terms.written import Written
from modelsel._interfaces.errors import InputError, listed
from modelsel._interfaces.loss import Loss

Formula = str | Mapping[str, str]


def written_in(formula: Formula) -> list[Written] | None:
    """Give the terms of all predictors together, or None if any are automatic."""
    if isinstance(formula, Mapping) and not formula:
        raise InputError("terms is an empty dict. For intercepts alone, use terms='1'.")
    found = [
        parse_unless_auto(text) for text in (formula.values() if isinstance(formula, Mapping) else [formula])
    ]
    return None if None in found else [term for own in found for term in own or ()]


def by_output(formula: Formula, loss: Loss) -> dict[int, list[Written] | None]:
    """Give each predictor's terms under its position, with None for automatic ones. A single text is the first's."""
    names = list(loss.predictors or ["mean"])
    texts = formula if isinstance(formula, Mapping) else {names[0]: formula}
    for name in (name for name in texts if name not in names):
        raise InputError(
            f"terms names the predictor {name!r}, which the loss {type(loss).__name__} lacks. "
            f"It has {'only ' * (len(names) == 1)}{listed([repr(each) for each in names])}."
        )
    found = {at: parse_unless_auto(texts[name]) for at, name in enumerate(names) if name in texts}
    return {at: own and [attrs.evolve(term, output=at) for term in own] for at, own in found.items()}


def with_spelling(formula: Formula, spelling: Callable[[str], str]) -> Formula:
    if isinstance(formula, Mapping):
        return {name: respelt(text, spelling) for name, text in formula.items()}
    return respelt(formula, spelling)
