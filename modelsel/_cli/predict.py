"""`modelsel predict`."""

import sys
from collections.abc import Callable, Sequence
from functools import partial
from itertools import compress
from pathlib import Path

import pandas as pd

from modelsel._cli.terminal import remark
from modelsel._estimators.attributes import fitted_of
from modelsel._estimators.base import INTERVALS
from modelsel._estimators.estimators import AdaptiveClassifier, AdaptiveRegressor
from modelsel._estimators.intervals.prediction import columns_of_spread
from modelsel._estimators.predictor import class_probabilities
from modelsel._interfaces.errors import InputError
from modelsel._report.text import printable
from modelsel._saving.document import load
from modelsel._tables.columns import imputes_gaps
from modelsel._tables.conventions import Reading
from modelsel._tables.encoding import listed
from modelsel._tables.files.dialect import Dialect
from modelsel._tables.folder.parts import Folder, columns_in_path, with_columns
from modelsel._tables.new_rows import ROLE, read_inputs
from modelsel._tables.reading import NoRows, read_table

_NUMBER = r"[-+]?(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?"


def run(
    model: Path, source: str, dialect: Dialect, keep: Sequence[str], level: float | None, of: str
) -> None:
    if of not in INTERVALS:
        raise InputError(f"--of must be observation or mean, not {of!r}.")
    if level is None and of == "mean":
        raise InputError("--of mean needs a level, such as --interval 0.95.")
    answer = partial(_answers, load(model), dialect, keep, level, of)
    if source != "-" and Path(source).is_dir():
        _write_parts(source, answer)
    else:
        answers, notes = answer(source)
        remark(*notes)
        _write(answers)


def _write_parts(source: str, answer: Callable[[str], tuple[pd.DataFrame, list[str]]]) -> None:
    """One at a time, so that the folder may be larger than the memory."""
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


def _answers(
    estimator: AdaptiveRegressor | AdaptiveClassifier,
    dialect: Dialect,
    keep: Sequence[str],
    level: float | None,
    of: str,
    source: str,
) -> tuple[pd.DataFrame, list[str]]:
    """For one file, with the notes on it."""
    fitted = fitted_of(estimator)
    predictor, encoding = fitted.predictor, fitted.predictor.encoding
    has_spread = level is not None and of == "observation"
    read = list(compress(encoding.columns, predictor.kept() | (has_spread and columns_of_spread(fitted))))
    wanted = {column.name: ROLE for column in read} | dict.fromkeys(keep, "--keep")
    in_path = {name: value for name, value in columns_in_path(source).items() if name in wanted}
    required = {name: role for name, role in wanted.items() if name not in in_path}
    table = with_columns(read_table(source, dialect, required), in_path)
    copied = table.cells[[table.find(name, "--keep") for name in keep]]
    inputs, notes = read_inputs(table, read, Reading.from_json(fitted.reading or {}))
    X, concerns = encoding.transform(
        pd.DataFrame(inputs, index=table.cells.index).reindex(columns=encoding.names)
    )
    if gaps := [column.name for column in read if imputes_gaps(column) and inputs[column.name].hasnans]:
        concerns.append(f"Empty cells count as their column's mean in training, in {listed(gaps)}.")
    notes = [*table.notes, *notes, *(f"Warning: {concern}" for concern in concerns)]
    means = predictor.predict(X)
    if isinstance(estimator, AdaptiveClassifier):
        means = class_probabilities(means)
        answers = pd.DataFrame(means, columns=[f"probability_{label}" for label in estimator.classes_])
        answers.insert(0, "prediction", estimator.classes_[means.argmax(axis=1)])
    else:
        answers = pd.DataFrame(means, columns=[f"prediction_{i + 1}" for i in range(means.shape[1])])
        answers = answers.rename(columns={"prediction_1": "prediction"})
    if level is not None:
        # The ends of each output are numbered as its prediction is.
        numbers = ["", *(f"_{i + 1}" for i in range(1, predictor.n_outputs))]
        ends = INTERVALS[of](fitted, X, level).reshape(len(answers), -1)
        answers[[end + number for number in numbers for end in ("lower", "upper")]] = ends
    return pd.concat([answers, copied.reset_index(drop=True)], axis=1), notes


def _write(answers: pd.DataFrame, has_header: bool = True) -> None:
    columns = [column if column.dtype.kind in "biuf" else _inert(column) for _, column in answers.items()]
    safe = pd.concat(columns, axis=1).set_axis(_inert(answers.columns.to_series()), axis=1)
    safe.to_csv(
        sys.stdout.buffer, header=has_header, index=False, encoding="utf-8", errors="backslashreplace"
    )


def _inert(values: pd.Series) -> pd.Series:
    """A leading apostrophe makes a spreadsheet take a cell for text."""
    texts = values.map(printable if sys.stdout.isatty() else str).where(values.notna(), "")
    is_formula = texts.str.match(r"[\t\r]|\s*[-=+@]") & ~texts.str.fullmatch(_NUMBER)
    return texts.mask(is_formula, "'" + texts)
