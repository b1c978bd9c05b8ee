"""What `compare` returns."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
from scipy.special import ndtri, stdtrit

from modelsel._interfaces.arrays import Floats

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_TIE = 1e-9  # errors that differ by a smaller share are equal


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
        names, means = list(summary.index), summary["difference"].to_numpy()
        return draw_differences(
            names,
            rows=np.array([names.index(name) for name in runs["strategy"]]),
            differences=(runs["test_error"] - runs["baseline_error"]).to_numpy(),
            means=means,
            margins=summary["difference_high"].to_numpy() - means,
            baseline=self.baseline,
            ax=ax,
        )

    def _summarize(self, runs: pd.DataFrame) -> dict[str, float]:
        done = runs[runs["status"] != "failed"]
        errors, bases = done[["test_error", "baseline_error"]].dropna().to_numpy().T
        tied = np.isclose(errors, bases, rtol=_TIE, atol=0)
        improved = (errors < bases) & ~tied
        with np.errstate(all="ignore"):  # a baseline's error can be 0 or infinite
            differences = np.where(tied, 0, errors - bases)
            gains = np.where(tied, 0, 100 * (1 - errors / bases))
            estimates = {
                "test_error": self._mean(done["test_error"].to_numpy()),
                "p_improve": self._share(improved.astype(float)),
                "rgi": self._mean(gains[improved]),
                "gain": self._mean(gains),
                "difference": self._mean(differences),
            }
        row = {
            name + end: value
            for name, estimate in estimates.items()
            for end, value in zip(("", "_low", "_high"), estimate, strict=True)
        }
        means = done[["weights", "evaluations", "seconds"]].mean().to_dict()
        return row | {"ties": tied.mean() if tied.size else np.nan, **means, "failed": len(runs) - len(done)}

    def _independent(self, count: int) -> float:
        """How many independent problems `count` of these are worth."""
        return 1 / (1 / count + self._shared_variance)

    def _mean(self, values: Floats) -> tuple[float, float, float]:
        if len(values) < 2:
            return (values[0] if len(values) else np.nan), np.nan, np.nan
        reach = stdtrit(len(values) - 1, 0.975) * values.std(ddof=1) / np.sqrt(self._independent(len(values)))
        return values.mean(), values.mean() - reach, values.mean() + reach

    def _share(self, flags: Floats) -> tuple[float, float, float]:
        """Return the share of the flags that are set, and Wilson's interval, which stays honest near 0 and 1."""
        if not len(flags):
            return np.nan, np.nan, np.nan
        share, pull = flags.mean(), ndtri(0.975) ** 2 / self._independent(len(flags))
        reach = np.sqrt(pull * share * (1 - share) + pull**2 / 4)
        low, high = (share + pull / 2 + np.array([-reach, reach])) / (1 + pull)
        return share, np.clip(low, 0, share), np.clip(high, share, 1)
