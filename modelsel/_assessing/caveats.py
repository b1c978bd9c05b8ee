"""Reasons not to take a test error at face value."""

from collections.abc import Iterator

from modelsel._compare.intervals import Mean
from modelsel._files.roles import Rows
from modelsel._inference.fitted import Fitted
from modelsel._interfaces.errors import counted, listed
from modelsel._interfaces.quoting import Quoting
from modelsel._search.step import Status

_FEW_EVENTS = 10
_WIDEST_USEFUL = 4  # the upper end of an interval over its estimate


def on_test_rows(training: Rows, test: Rows) -> Iterator[str]:
    if test.n_groups == 1:
        yield "The test rows are all of one group, so the intervals leave out how groups differ."
    if test.events is not None and (count := int(test.events[:, 0].sum())) < _FEW_EVENTS:
        yield f"The test rows have only {counted(count, 'event')}, so their figures are rough."
    if test.loss.is_categorical and (untested := sorted(set(training.y.unique()) - set(test.y.unique()))):
        cause = (
            "the test rows are the latest ones" if test.time_order else "its groups are needed for training"
        )
        yield Quoting(
            f"No test row is of class {listed(list(map(str, untested)))}, because {cause}. "
            "The test figures do not show how well such rows are predicted.",
            f"Some classes have no test row, because {cause}. The test figures say nothing of them.",
        )


def on_interval(error: Mean, test: Rows) -> Iterator[str]:
    if error.high > _WIDEST_USEFUL * error.value > 0:
        yield (
            f"The {len(test.y):,} test rows cannot tell the error well: it may be {error.high / error.value:,.0f} "
            "times as large as measured, and even its interval is rough. There are too few rows or groups, or a "
            "few large errors outweigh the rest."
        )


def on_final_model(final: Fitted, tested: Fitted) -> Iterator[str]:
    """Say if the tested and the final model are of different kinds, because one lacked the rows or the time."""
    if _is_more_than_linear(final) and not tested.predictor.is_blend:
        yield "The test error is a linear model's: only the fit to all rows had the rows or time for more."
    if _is_more_than_linear(tested) and final.predictor.is_linear and final.status is Status.BUDGET:
        yield (
            "The test error is a blend's, but the fit to all rows only had time for a linear model, whose error "
            "may be higher. Raise the time limit."
        )


def _is_more_than_linear(fitted: Fitted) -> bool:
    return fitted.predictor.is_blend and not fitted.predictor.is_linear
