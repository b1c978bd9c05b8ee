"""What `compare` returns."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING

import attrs
import numpy as np
import pandas as pd

from modelsel._compare.intervals import Mean, Units, student_interval, wilson_interval
from modelsel._compare.paired import differences
from modelsel._interfaces.arrays import Floats

if TYPE_CHECKING:
    from matplotlib.axes import Axes


class Comparison:
    """Every strategy's test error on every problem, beside the baseline's. `compare` makes these.

    Attributes
    ----------
    runs : pandas.DataFrame
        A row for each `problem` and `strategy`. The other columns are `test_error`, `baseline_error`,
        `seconds`, `evaluations`, the `weights` kept, `status`, and the `error` of a run that failed or
        whose baseline did.
    baseline : str or None
        The baseline's label, or None for the unregularized fit.
    """

    def __init__(self, runs: pd.DataFrame, baseline: str | None, shared_variance: float) -> None:
        self.runs, self.baseline = runs, baseline
        self._shared_variance = shared_variance

    def __repr__(self) -> str:
        failed = (self.runs["status"] == "failed").sum()
        strategies, problems = self.runs["strategy"].nunique(), self.runs["problem"].nunique()
        return f"<Comparison of {strategies} strategies on {problems} problems; {failed} runs failed>"

    def summary(self) -> pd.DataFrame:
        """Summarize the runs of each strategy.

        Returns
        -------
        pandas.DataFrame
            A row for each strategy. `p_improve` is the share of problems with a lower test error than the
            baseline's, and `ties` is the share with an equal one. `gain` is the mean of
            `100 * (baseline - error) / baseline`, and `rgi` is that mean over the improved problems alone.
            `difference` is the mean of `error - baseline`. A column's 95% interval is in the columns of
            its name with `_low` and `_high`. Runs that failed count only in `failed`.
        """
        rows = {label: self._summarize(runs) for label, runs in self.runs.groupby("strategy", sort=False)}
        return pd.DataFrame(list(rows.values()), pd.Index(list(rows), name="strategy", tupleize_cols=False))

    def plot(self, ax: Axes | None = None) -> Axes:
        """Draw each problem's difference from the baseline, and each strategy's mean with its interval.

        Parameters
        ----------
        ax : matplotlib.axes.Axes, optional
            By default new ones are made. This needs the extra `plot`.
        """
        from modelsel._plots.by_name import draw_differences

        summary, runs = self.summary(), self.runs
        names = list(summary.index)
        return draw_differences(
            names,
            rows=np.array([names.index(name) for name in runs["strategy"]]),
            differences=(runs["test_error"] - runs["baseline_error"]).to_numpy(),
            means=summary["difference"].to_numpy(),
            ends=summary[["difference_low", "difference_high"]].to_numpy(),
            baseline=self.baseline,
            dot="problem",
            ax=ax,
        )

    def _summarize(self, runs: pd.DataFrame) -> dict[str, float]:
        done = runs[runs["status"] != "failed"]
        errors, bases = done[["test_error", "baseline_error"]].dropna().to_numpy().T
        with np.errstate(all="ignore"):  # a baseline's error can be 0 or infinite
            excess = differences(errors, bases)
            tied, improved = excess == 0, excess < 0
            gains = np.where(tied, 0, 100 * (1 - errors / bases))
            estimates = {
                "test_error": self._estimate(done["test_error"].to_numpy()),
                "p_improve": self._estimate(improved.astype(float), wilson_interval, 1),
                "rgi": self._estimate(gains[improved]),
                "gain": self._estimate(gains),
                "difference": self._estimate(excess),
            }
        row = {
            name + end: value
            for name, estimate in estimates.items()
            for end, value in zip(("", "_low", "_high"), estimate, strict=True)
        }
        means = done[["weights", "evaluations", "seconds"]].mean().to_dict()
        return row | {"ties": tied.mean() if tied.size else np.nan, **means, "failed": len(runs) - len(done)}

    def _estimate(
        self, values: Floats, interval: Callable[[Units], Mean] = student_interval, fewest: int = 2
    ) -> tuple[float, ...]:
        """Give the mean over some of the problems, and the ends of its interval if there are enough of them."""
        if len(values) < fewest:
            return (values[0] if len(values) else np.nan), np.nan, np.nan
        return attrs.astuple(
            interval(Units(values, np.ones(len(values)), len(values) * self._shared_variance))
        )
