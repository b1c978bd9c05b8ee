"""`modelsel anova` and `modelsel means`."""

from collections.abc import Sequence
from pathlib import Path

import attrs
import pandas as pd

from modelsel._cli.arguments import FitOptions
from modelsel._cli.fit import as_spelt_in
from modelsel._cli.terminal import remark, say, say_json
from modelsel._estimators.anova import anova
from modelsel._files.formats.dialect import Dialect
from modelsel._files.reading import read_table
from modelsel._files.roles import Roles, prepare
from modelsel._inference.text_tables import text_table
from modelsel._interfaces.errors import InputError
from modelsel._saving.estimators import load


def run_anova(
    source: str, dialect: Dialect, options: FitOptions, terms: Sequence[str], as_json: bool
) -> None:
    if "auto" in terms:
        raise InputError("anova tests terms that were named before seeing the rows, which 'auto' is not.")
    cells = read_table(source, dialect, {options.target: "--target"})
    models = {text: as_spelt_in(cells, options.roles(text), options.settings(text)) for text in terms}
    data = prepare(cells, _joined([roles for roles, _ in models.values()]))
    remark(data.task, *data.notes)
    table = anova(
        {text: each.estimator(data) for text, (_, each) in models.items()}, data.X, data.y, data.weights
    )
    _show("Likelihood ratio tests, each against the model before", table, as_json)


def run_means(model: Path, columns: Sequence[str], pairs: bool, as_json: bool) -> None:
    title = "Differences between marginal means" if pairs else "Marginal means"
    _show(title, load(model).marginal_means(list(columns), pairs), as_json)


def _joined(every: list[Roles]) -> Roles:
    """Read the columns of all models. One stays text only if none of them measures it."""
    inputs = {name for each in every for name in each.inputs or ()}
    measured = {name for each in every for name in each.inputs or () if name not in each.texts}
    return attrs.evolve(
        every[0],
        inputs=inputs,
        texts=inputs - measured,
        curves=[name for each in every for name in each.curves],
    )


def _show(title: str, table: pd.DataFrame, as_json: bool) -> None:
    if as_json:
        say_json(table)
    else:
        say(*text_table(title, table).lines())
