"""A ranking in words."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from modelsel._assessing.race import Standing
from modelsel._assessing.ranking import Ranked
from modelsel._interfaces.errors import counted, listed
from modelsel._report.text import number

EXPLANATION = (
    "A contender may be the best: the contenders hold the best model in 95% of cases. Differences are to the winner, "
    "and their intervals allow for its having been chosen. Seconds are for one fit and its predictions, on one core."
)
ON_STOPPING = (
    "A model that was clearly out got no further folds. Its error is the winner's plus their difference on the folds "
    "that both had."
)
_NEGLIGIBLE = 0.01  # of the winner's error


def in_order(ranked: Ranked) -> list[tuple[Any, Standing]]:
    """List the models from the winner down, with those that failed last."""
    return sorted(
        ranked.standings.items(),
        key=lambda each: (
            each[0] != ranked.best,
            bool(each[1].fault),
            each[1].fault or each[1].difference.value,
        ),
    )


def verdict(ranked: Ranked) -> str:
    others = [(label, each) for label, each in in_order(ranked)[1:] if not each.fault]
    rivals, best = [(label, each) for label, each in others if each.is_contender], repr(ranked.best)
    if not others:
        return f"Only {best} could be fitted, so nothing was compared."
    if not rivals:
        label, second = others[0]
        share = second.difference.value / (ranked.error + second.difference.value)
        amount = "under 1%" if share < _NEGLIGIBLE else "over 99%" if share > 0.99 else f"{share:.0%}"
        amount = amount if ranked.has_zero else number(second.difference.value, 3)
        return f"{best} is the best: its {ranked.measure} is {amount} lower than that of the next, {label!r}."
    names, beaten = listed([repr(label) for label, _ in rivals]), len(others) - len(rivals)
    said = (
        f"The rows cannot tell {best} from {names}." if beaten else "The rows cannot tell these models apart."
    )
    if max(each.difference.high for _, each in rivals) <= _NEGLIGIBLE * ranked.size:
        margin = "1%" if ranked.has_zero else number(_NEGLIGIBLE * ranked.size, 2)
        said += f" Their {ranked.measure} is the same to within {margin}."
    else:
        said += f" {best} has the lowest {ranked.measure}, but that may be chance."
    return said + (
        f" {counted(beaten, 'other model')} {'is' if beaten == 1 else 'are'} worse." if beaten else ""
    )


def expectation(ranked: Ranked) -> str:
    expected, measured = number(ranked.selection_error, 4), number(ranked.error, 4)
    said = f"On new rows, expect {ranked.best!r} to have an error of about {expected}"
    is_lucky = ranked.selection_error - ranked.error > _NEGLIGIBLE * ranked.size
    return (
        f"{said}. That is more than its {measured} here, where it was also lucky." if is_lucky else f"{said}."
    )


def caption(ranked: Ranked) -> str:
    how = " in time order" * ranked.folds.go_forward + " that keep groups whole" * ranked.is_grouped
    folds = counted(len(ranked.folds.pairs), "fold")
    count = len(np.unique(np.concatenate([own for _, own in ranked.folds.pairs])))
    rows = f"all {count:,}" if count == ranked.n_rows else f"{count:,} of the {ranked.n_rows:,}"
    return f"The error is the {ranked.measure}, tested on {rows} rows in {folds}{how}."


def table(ranked: Ranked) -> list[list[str]]:
    """Give a header, and a row for each model."""
    rows = [["model", "error", "difference (95% interval)", "", "folds", "seconds"]]
    for label, each in in_order(ranked):
        gap, is_best = each.difference, label == ranked.best
        figures = [
            number(ranked.error + gap.value, 4),
            "" if is_best else f"{number(gap.value, 3)} ({number(gap.low, 2)} to {number(gap.high, 2)})",
            "winner" if is_best else "contender" if each.is_contender else "worse",
        ]
        shown = ["", "", "failed"] if each.fault else figures
        rows.append([str(label), *shown, str(each.n_folds), number(each.seconds, 2)])
    return rows


def remarks(ranked: Ranked) -> Iterator[str]:
    yield EXPLANATION
    if any(each.n_folds < len(ranked.folds.pairs) and not each.fault for each in ranked.standings.values()):
        yield ON_STOPPING
    yield from notes(ranked)


def notes(ranked: Ranked) -> Iterator[str]:
    flags = [each.is_contender for _, each in in_order(ranked)]
    if flags != sorted(flags, reverse=True):
        yield "A model can be surely worse than the winner, while one with a higher but less certain error is not."
    yield from ranked.notes
