"""`modelsel compare --strategy`."""

import math
import re
from collections.abc import Sequence

import pandas as pd

from modelsel._cli.arguments import FitOptions
from modelsel._cli.fit import read_file
from modelsel._cli.options import make_part, make_strategy
from modelsel._cli.terminal import remark, say, say_json, say_table
from modelsel._compare.compare import compare
from modelsel._compare.comparison import Comparison
from modelsel._compare.resampling import resample
from modelsel._estimators.intake.kin import with_kin
from modelsel._estimators.intake.memory import Checked
from modelsel._estimators.settings import settings_of
from modelsel._files.formats.dialect import Dialect
from modelsel._interfaces.errors import ModelselError
from modelsel._learners.inputs import encoded
from modelsel._learners.single import Single
from modelsel._models.linear import Linear

_REPEATS = 20


def run(
    source: str,
    dialect: Dialect,
    options: FitOptions,
    model: Sequence[str] | None,
    texts: Sequence[str],
    baseline: str | None,
    repeats: int | None,
    as_json: bool,
) -> None:
    settings = options.settings(model=make_part("model", model[0] if model else "linear"))
    strategies = {text: list(map(make_strategy, re.split(r"\+(?=[A-Za-z])", text))) for text in texts}
    (data, settings), repeats = read_file(source, dialect, options.roles(), settings), repeats or _REPEATS
    checked = settings_of(settings.estimator(data))
    rows, notes = with_kin(
        Checked.of(checked, data.X, data.y_to_fit, data.weights, data.groups).intake(checked).rows
    )
    remark(data.task, *data.notes, *notes)
    single = Single(rows, encoded(rows), settings.model or Linear(), settings.regularizer)
    problem, scale = single.problem()
    chains = {label: single.chain(given) for label, given in strategies.items()}
    for chain in chains.values():
        for strategy in chain:
            strategy.check(problem)
    pairs = resample(problem, repeats)
    comparison = compare(pairs, chains, baseline=baseline, n_jobs=settings.n_jobs, progress=True)
    comparison.runs[["test_error", "baseline_error"]] *= scale**2
    failed = comparison.runs[comparison.runs["status"] == "failed"]
    if len(failed) == len(comparison.runs):
        raise ModelselError(f"Every run failed, the first with {failed['error'].iloc[0]}")
    for label, runs in failed.groupby("strategy", sort=False):
        remark(
            f"Warning: {label} failed in {len(runs)} of {repeats} splits, first with {runs['error'].iloc[0]}"
        )
    if as_json:
        say_json(comparison.summary())
    else:
        _print(comparison, f"{repeats} random splits of {len(data.y):,} rows")


def _print(comparison: Comparison, splits: str) -> None:
    baseline = comparison.baseline or "the unregularized fit"
    say(f"Means over {splits}, against {baseline}, with 95% intervals", "")
    rows = [_cells(label, row) for label, row in comparison.summary().iterrows()]
    say_table([rows[0].keys(), *(row.values() for row in rows)])
    say(
        "", "p_improve is the share of splits on which a strategy did better, and rgi its gain in % on those."
    )


def _cells(label: str, row: pd.Series) -> dict[str, str]:
    return {
        "strategy": label,
        "test error": f"{row.test_error:.4g}",
        "gain in %": _with_interval(row, "gain", ".1f"),
        "p_improve": _with_interval(row, "p_improve", ".2f"),
        "rgi": _with_interval(row, "rgi", ".1f"),
        "ties": f"{row.ties:.2f}",
        "weights": f"{row.weights:.1f}",
        "evaluations": f"{row.evaluations:.0f}",
        "seconds": f"{row.seconds:.2f}",
    }


def _with_interval(row: pd.Series, name: str, form: str) -> str:
    value, low, high = (row[name + end] for end in ("", "_low", "_high"))
    if math.isnan(value):
        return "-"
    return f"{value:{form}}" + ("" if math.isnan(low) else f" ({low:{form}} to {high:{form}})")
