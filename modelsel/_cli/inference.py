"""`modelsel anova` and `modelsel means`."""

from collections.abc import Sequence
from pathlib import Path

import pandas as pd

from modelsel._cli.arguments import FitOptions
from modelsel._cli.fit import read_for_all
from modelsel._cli.terminal import say, say_json
from modelsel._estimators.anova import anova
from modelsel._files.formats.dialect import Dialect
from modelsel._inference.text_tables import text_table
from modelsel._interfaces.errors import InputError
from modelsel._saving.estimators import load


def run_anova(
    source: str, dialect: Dialect, options: FitOptions, terms: Sequence[str], as_json: bool
) -> None:
    if "auto" in terms:
        raise InputError("anova tests terms that were named before seeing the rows, which 'auto' is not.")
    models = {
        label: (own.roles(terms[at]), own.settings(terms[at])) for label, at, own in options.models(terms)
    }
    data, estimators = read_for_all(source, dialect, models)
    table = anova(estimators, data.X, data.y_to_fit, data.weights)
    _show("Likelihood ratio tests, each against the model before", table, as_json)


def run_means(model: Path, columns: Sequence[str], pairs: bool, as_json: bool) -> None:
    title = "Differences between marginal means" if pairs else "Marginal means"
    _show(title, load(model).marginal_means(list(columns), pairs), as_json)


def _show(title: str, table: pd.DataFrame, as_json: bool) -> None:
    if as_json:
        say_json(table)
    else:
        say(*text_table(title, table).lines())
