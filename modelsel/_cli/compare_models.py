"""`modelsel compare`, for models."""

import json
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import attrs

from modelsel._assessing.ranking import checked_models, rank
from modelsel._cli.arguments import FitOptions
from modelsel._cli.fit import check_outputs, read_for_all
from modelsel._cli.options import make_part
from modelsel._cli.settings import Settings
from modelsel._cli.terminal import by_label, remark
from modelsel._files.formats.dialect import Dialect
from modelsel._files.roles import Roles
from modelsel._interfaces.arrays import as_jobs
from modelsel._interfaces.errors import InputError
from modelsel._report.ranking import Ranking
from modelsel._runtime.progress import progress_line

Models = Mapping[str, tuple[Roles, Settings]]


def described(options: FitOptions, names: Sequence[str], terms: Sequence[str], **times: Any) -> Models:
    """Label each model by its text. A regularizer is for those that --model names."""
    names = names or ["auto"] * (not terms and len(options.loss or ()) > 1)
    pairs = options.models([*names, *("terms: auto" if text == "auto" else text for text in terms)])
    if len(labels := [label for label, *_ in pairs]) < 2:
        raise InputError(
            "compare needs at least two of --model and --terms, two of --loss, or else --strategy."
        )
    for label in (label for label in labels if labels.count(label) > 1):
        raise InputError(f"The model {label!r} is given twice.")
    models = {}
    for label, at, own in pairs:
        if (text := None if at < len(names) else terms[at - len(names)]) is not None:
            settings = attrs.evolve(own.settings(text), regularizer=None) if names else own.settings(text)
        else:
            settings = own.settings(model=None if names[at] == "auto" else make_part("model", names[at]))
        models[label] = own.roles(text, **times), settings
    return models


def run(
    source: str,
    dialect: Dialect,
    models: Models,
    scoring: str | None,
    folds: int | None,
    page: Path | None,
    as_json: bool,
) -> None:
    check_outputs(source, None, page)
    (_, shared), *_ = models.values()
    data, estimators = read_for_all(source, dialect, models)
    with progress_line(True) as show:
        ranked = rank(
            checked_models(
                {label: each.set_params(n_jobs=None) for label, each in estimators.items()}, shared.seed
            ),
            data,
            validation=folds,
            scoring=make_part("loss", scoring) if scoring and ":" in scoring else scoring,
            seed=shared.seed,
            n_jobs=as_jobs(shared.n_jobs),
            show=show,
        )
    ranking = Ranking(ranked)
    if page:
        ranking.to_html(page)
        remark(f"Wrote the report to {page}.")
    answer = {
        name: getattr(ranking, name) for name in ("measure", "best", "selection_error", "verdict", "warnings")
    }
    answer |= {"models": by_label(ranking.summary()), "notes": [*data.notes, *ranked.notes]}
    print(json.dumps(answer) if as_json else ranking)
