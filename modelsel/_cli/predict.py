"""`modelsel predict`."""

import math
import re
import sys
import warnings
from collections.abc import Callable, Sequence
from functools import partial
from itertools import compress
from pathlib import Path

import pandas as pd

from modelsel._cli.terminal import remark
from modelsel._design.from_files import ROLE, levels_of, read_inputs
from modelsel._files.cells import require_values
from modelsel._files.conventions import Reading
from modelsel._files.folder.parts import Folder, read_part
from modelsel._files.formats.dialect import Dialect
from modelsel._files.reading import NoRows
from modelsel._interfaces.arrays import Bools, Floats, Matrix
from modelsel._interfaces.errors import InputError
from modelsel._prediction.predictor import class_probabilities
from modelsel._report.text import printable
from modelsel._saving.document import Document, naming_damage, read_document

_Interval = Callable[[Matrix, Sequence[str]], Floats]  # of the values, and the groupings that the table lacks
_Extra = Callable[[Matrix, Sequence[str]], pd.DataFrame]  # further columns, of the same
_NUMBER = r"[-+]?(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?"


def run(
    model: Path,
    source: str,
    dialect: Dialect,
    keep: Sequence[str],
    level: float | None,
    of: str,
    by_term: bool,
    quantiles: str | None = None,
    times: str | None = None,
) -> None:
    if of not in ("observation", "mean"):
        raise InputError(f"--of must be observation or mean, not {of!r}.")
    if level is None and of == "mean":
        raise InputError("--of mean needs a level, such as --interval 0.95.")
    document = read_document(model)
    interval, is_read = (
        (None, document.predictor.kept()) if level is None else _interval(model, document, level, of)
    )
    extras = [_quantiles(model, document, quantiles)] if quantiles is not None else []
    extras += [_survival(document, times)] if times is not None else []
    extras += [partial(_contributions, document)] * by_term
    answer = partial(_answers, document, is_read, dialect, keep, interval, extras)
    if source != "-" and Path(source).is_dir():
        _write_parts(source, answer)
    else:
        answers, notes = answer(source)
        remark(*notes)
        _write(answers)


def _write_parts(source: str, answer: Callable[[str], tuple[pd.DataFrame, list[str]]]) -> None:
    """Predict one part at a time, so that the folder may be larger than the memory."""
    folder, told, is_first = Folder.at(source), set[str](), True
    remark(*folder.notes)
    for name in folder.names:
        try:
            answers, notes = answer(str(folder.path / name))
        except NoRows:
            continue
        except InputError as error:
            ending = "" if is_first else " The output ends before this part."
            raise InputError(f"In {name}: {error}{ending}") from error
        remark(*(f"In {name}: {note}" for note in notes if note not in told))
        _write(answers, has_header=is_first)
        told, is_first = told.union(notes), False
    if is_first:
        raise InputError(f"No part of {source} has any rows.")


def _interval(path: Path, document: Document, level: float, of: str) -> tuple[_Interval, Bools]:
    """Return the function for the intervals, and the columns that it reads. It needs much that predictions do not."""
    from modelsel._inference.intervals.prediction import (
        columns_of_spread,
        mean_interval,
        observation_interval,
    )
    from modelsel._saving.estimators import read_fitted

    with naming_damage(path):
        fitted = read_fitted(document)
    if of == "mean":
        return partial(mean_interval, fitted, level), fitted.predictor.kept()
    is_read = fitted.predictor.kept() | columns_of_spread(fitted)
    return lambda values, _: observation_interval(fitted, level, values), is_read


def _answers(
    document: Document,
    is_read: Bools,
    dialect: Dialect,
    keep: Sequence[str],
    interval: _Interval | None,
    extras: Sequence[_Extra],
    source: str,
) -> tuple[pd.DataFrame, list[str]]:
    """Return the output for one file, and the notes on it."""
    model, predictor, classes = document
    read = list(compress(predictor.design.columns, is_read))
    wanted = {column.name: ROLE for column in read} | dict.fromkeys(keep, "--keep")
    table = read_part(source, source, dialect, wanted, levels_of(read))
    copied = table.cells[[table.find(name, "--keep") for name in keep]]
    for _, column in copied.items():
        require_values(column)
    lacking = [
        each.name for each in read if each.name in predictor.design.optional and not table.has(each.name)
    ]
    read = [column for column in read if column.name not in lacking]
    inputs, notes = read_inputs(table, read, Reading.from_json(model.get("reading") or {}))
    X, concerns = predictor.design.read(pd.DataFrame(inputs, index=table.cells.index))
    notes = [*table.notes, *notes, *(f"Warning: {concern}" for concern in concerns)]
    notes += [
        f"The table has no column {name!r}, so the predictions are for a typical one." for name in lacking
    ]
    means = predictor.predict(X)
    if classes is not None:
        means = class_probabilities(means)
        answers = pd.DataFrame(means, columns=[f"probability_{label}" for label in classes])
        answers.insert(0, "prediction", classes[means.argmax(axis=1)])
    else:
        answers = pd.DataFrame(means, columns=[f"prediction_{i + 1}" for i in range(means.shape[1])])
        answers = answers.rename(columns={"prediction_1": "prediction"})
    if interval:
        # The ends of each output are numbered as its prediction is.
        numbers = ["", *(f"_{i + 1}" for i in range(1, means.shape[1] if classes is None else 1))]
        ends = interval(X, lacking).reshape(len(answers), -1)
        answers[[end + number for number in numbers for end in ("lower", "upper")]] = ends
    with warnings.catch_warnings(record=True, action="always", category=UserWarning) as raised:
        parts = [answers, *(extra(X, lacking) for extra in extras), copied.reset_index(drop=True)]
    return pd.concat(parts, axis=1), [*notes, *(f"Warning: {each.message}" for each in raised)]


def _contributions(document: Document, X: Matrix, lacking: Sequence[str]) -> pd.DataFrame:
    from modelsel._inference.estimates import contribution_names, contributions

    names = contribution_names(document.predictor, document.classes)
    labels = [": ".join(map(str, name)) if isinstance(name, tuple) else name for name in names]
    return pd.DataFrame(contributions(document.predictor, X), columns=labels)


def _quantiles(path: Path, document: Document, text: str) -> _Extra:
    from modelsel._inference.distributions import distribution_of
    from modelsel._saving.estimators import read_fitted

    shares = _numbers(
        text, "--quantiles", "numbers between 0 and 1, such as 0.1,0.5,0.9", lambda each: 0 < each < 1
    )
    if document.predictor.baseline or (
        document.predictor.n_outputs > 1 and not document.predictor.loss.predictors
    ):
        raise InputError(
            "--quantiles needs one target that has an order. For a survival model, pass --times."
        )
    with naming_damage(path):
        fitted = read_fitted(document)

    def columns(X: Matrix, lacking: Sequence[str]) -> pd.DataFrame:
        distribution = distribution_of(fitted, X, lacking)
        return pd.DataFrame({f"quantile_{share:g}": distribution.ppf(share) for share in shares})

    return columns


def _survival(document: Document, text: str) -> _Extra:
    from modelsel._inference.survival.curves import as_times, survival

    times = _numbers(
        text, "--times", "numbers of 0 or more, such as 12,24,60", lambda each: 0 <= each < math.inf
    )
    if document.predictor.baseline is None:
        raise InputError("--times needs a survival model, which is fitted with --event.")
    names = [f"survival_{time:.10g}" for time in times]
    return lambda X, _: pd.DataFrame(survival(document.predictor, as_times(times), X), columns=names)


def _numbers(text: str, flag: str, kind: str, suits: Callable[[float], bool]) -> list[float]:
    parts = [each.strip() for each in text.split(",")]
    if not all(re.fullmatch(_NUMBER, each) and suits(float(each)) for each in parts):
        raise InputError(f"{flag} takes {kind}, not {text!r}.")
    return list(map(float, parts))


def _write(answers: pd.DataFrame, has_header: bool = True) -> None:
    columns = [column if column.dtype.kind in "biuf" else _inert(column) for _, column in answers.items()]
    safe = pd.concat(columns, axis=1).set_axis(_inert(answers.columns.to_series()), axis=1)
    safe.to_csv(
        sys.stdout.buffer, header=has_header, index=False, encoding="utf-8", errors="backslashreplace"
    )


def _inert(values: pd.Series) -> pd.Series:
    """Put an apostrophe before each text that a spreadsheet would run as a formula."""
    texts = values.map(printable if sys.stdout.isatty() else str).where(values.notna(), "")
    is_formula = texts.str.match(r"[\t\r]|\s*[-=+@]") & ~texts.str.fullmatch(_NUMBER)
    return texts.mask(is_formula, "'" + texts)
