"""The rows of the design for marginal means: each level of some categories, with all other columns made alike."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from modelsel._design.columns.category import Category
from modelsel._design.columns.number import Number
from modelsel._design.columns.transformed import Transformed
from modelsel._design.terms.design import Terms
from modelsel._design.terms.kinds import Missing, Term
from modelsel._design.terms.random import Grouped
from modelsel._design.terms.values import Values
from modelsel._interfaces.arrays import Floats
from modelsel._interfaces.errors import InputError, suggestion


def mean_rows(design: Terms, names: str | Sequence[str], most: int) -> tuple[pd.MultiIndex, Floats]:
    """Give the combinations of levels, and for each a row of the design that ends with the bias's 1."""
    shared = [term for term in design.terms if term.width and not isinstance(term, Grouped | Missing)]
    chosen = _categories(shared, names)
    index = pd.MultiIndex.from_product(
        [each.level_names for each in chosen], names=[each.name for each in chosen]
    )
    if len(index) > most:
        raise InputError(f"That would be {len(index):,} means, and the limit is {most:,}.")
    rows, typical = np.eye(1, design.width + 1, design.width).repeat(len(index), axis=0), _typical(design)
    for term in shared:
        rows[:, design.blocks[term]] = _averaged(term, chosen, typical)
    return index, rows


def _categories(shared: list[Term], names: str | Sequence[str]) -> list[Category]:
    inputs = [each for term in shared for each in term.inputs]
    known = {each.name: each for each in inputs if isinstance(each, Category)}
    asked = list(names) if isinstance(names, list | tuple) else [names]
    for name in (name for name in asked or [None] if not isinstance(name, str) or name not in known):
        is_number = any(each.name == name for each in inputs)
        advice = (
            f"For the values of a number, write factor({name}) in terms."
            if is_number
            else suggestion(str(name), known)
        )
        raise InputError(
            f"marginal_means needs a category that a plain term or a curve reads, not {name!r}. {advice}"
        )
    return [known[str(name)] for name in dict.fromkeys(asked)]


def _typical(design: Terms) -> dict[str, float]:
    """Give each number's mean. A transform is taken of its column's mean."""
    typical = {each.name: each.mean for each in design.inputs if isinstance(each, Number)}
    for column in (column for column in design.columns if isinstance(column, Transformed)):
        typical |= {name: each[0] for name, each in column.parts(pd.Series([column.source.mean])).items()}
    return typical


def _averaged(term: Term, chosen: list[Category], typical: dict[str, float]) -> Floats:
    """Give a term's columns for each combination of the chosen levels, as a plain mean over its other levels."""
    own = [each for each in term.inputs if isinstance(each, Category)]
    own.sort(key=lambda each: chosen.index(each) if each in chosen else len(chosen))
    shape = [len(each.levels) for each in own]
    codes = np.indices(shape, dtype=np.intp).reshape(len(own), count := int(np.prod(shape)))
    numbers = {name: np.full(count, value) for name, value in typical.items()}
    block, matrix = (
        term.block(Values(count, numbers, {each.name: at for each, at in zip(own, codes, strict=True)})),
        np.zeros((count, term.width)),
    )
    matrix[np.arange(count)[:, None], block.columns] = block.entries
    means = matrix.reshape(*(len(each.levels) if each in own else 1 for each in chosen), -1, term.width).mean(
        axis=-2
    )
    return np.broadcast_to(means, (*(len(each.levels) for each in chosen), term.width)).reshape(
        -1, term.width
    )
