"""`modelsel fit`."""

import copy
import json
import math
import os
import sys
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

import attrs

from modelsel._cli.cluster import connected, for_cluster
from modelsel._cli.settings import Settings
from modelsel._cli.terminal import remark
from modelsel._estimators.attributes import adopt, fitted_of
from modelsel._estimators.base import Adaptive
from modelsel._files.folder.parts import Folder, PartReader, is_table
from modelsel._files.folder.pilot import pilot_of
from modelsel._files.formats.dialect import Dialect
from modelsel._files.formats.table import Table
from modelsel._files.reading import read_table
from modelsel._files.roles import Roles, Rows, prepare
from modelsel._files.target import task_of
from modelsel._interfaces.errors import InputError
from modelsel._interfaces.quoting import discreet
from modelsel._report.report import report_on
from modelsel._runtime.files import check_destination
from modelsel._runtime.progress import progress_line
from modelsel._saving.estimators import save
from modelsel._search.budget import as_seconds


@contextmanager
def opened(
    source: str, dialect: Dialect, roles: Roles, settings: Settings, scheduler: str | None
) -> Iterator[tuple[Rows, Settings]]:
    """Yield the rows, and settings that suit them. A folder's rows stay on the cluster until this ends."""
    if scheduler is None:
        if Path(source).is_dir():
            raise InputError(f"{source} is a folder. To fit its files as one table, pass --scheduler local.")
        yield read_file(source, dialect, roles, settings)
        return
    settings, folder = for_cluster(settings, roles), Folder.at(source)
    with connected(scheduler, settings.n_jobs):
        from modelsel._files.folder.rows import rows_of  # it imports Dask

        reader = PartReader(folder.path, dialect, roles.target)
        with progress_line(True, math.inf) as show:
            show("looking at the parts")
            pilot = pilot_of(folder, reader)
            roles, settings = as_spelt_in(pilot, roles, settings)
            show("reading the parts")
            data = rows_of(folder, reader, pilot, roles)
        yield data, settings


def read_file(source: str, dialect: Dialect, roles: Roles, settings: Settings) -> tuple[Rows, Settings]:
    cells = read_table(source, dialect, {roles.target: "--target"})
    roles, settings = as_spelt_in(cells, roles, settings)
    return prepare(cells, roles), settings


def read_for_all(
    source: str, dialect: Dialect, models: Mapping[str, tuple[Roles, Settings]]
) -> tuple[Rows, dict[str, Adaptive]]:
    """Read the columns of several models, and make their estimators. One stays text only if none measures it."""
    cells = read_table(source, dialect, {roles.target: "--target" for roles, _ in models.values()})
    spelt = {label: as_spelt_in(cells, *each) for label, each in models.items()}
    every = [roles for roles, _ in spelt.values()]
    inputs = {name for each in every for name in each.inputs or ()}
    measured = {name for each in every for name in each.inputs or () if name not in each.texts}
    joined = attrs.evolve(
        every[0],
        inputs=None if any(each.inputs is None for each in every) else inputs,
        texts={name for each in every for name in each.texts} - measured,
        curves=[name for each in every for name in each.curves],
    )
    data = prepare(cells, joined)
    remark(data.task, *data.notes)
    if len({each.loss.is_categorical for each in every if each.loss}) > 1:
        raise InputError("A loss for classes cannot be compared with one for numbers.")
    written = data.y.map(str) if data.loss.is_categorical else data.y
    losses = [data.loss if each.loss == joined.loss else task_of(written, each.loss)[1] for each in every]
    return data, {
        label: settings.estimator(attrs.evolve(data, loss=loss))
        for (label, (_, settings)), loss in zip(spelt.items(), losses, strict=True)
    }


def as_spelt_in(cells: Table, roles: Roles, settings: Settings) -> tuple[Roles, Settings]:
    """Give the columns that the options name the table's own spelling."""
    plan = settings.plan.respelt(cells.find)
    return plan.roles(roles), attrs.evolve(settings, plan=plan)


def run(data: Rows, settings: Settings, as_json: bool, out: Path | None, page: Path | None) -> None:
    remark(data.task, *data.notes)
    with progress_line(True, as_seconds(settings.max_seconds)) as show:
        report = report_on(settings.estimator(data), data, settings.seed, show)
    remark(*(f"Warning: {warning}" for warning in report.warnings))
    if out:
        shared, fitted = copy.copy(report.estimator), fitted_of(report.estimator)
        reading = None if data.reading is None else attrs.asdict(data.reading)
        adopt(shared, attrs.evolve(fitted, notes=list(map(discreet, fitted.notes)), reading=reading))
        save(shared, out)
        remark(f"Saved the model as {out}.")
    if page:
        report.to_html(page)
        remark(f"Wrote the report to {page}.")
    print(json.dumps(report.to_dict()) if as_json else report.summary())


def check_outputs(table: str, out: Path | None, report: Path | None) -> None:
    taken = {os.path.realpath(table): "the table"}
    for option, path in (("--out", out), ("--report", report)):
        if path is None:
            continue
        check_destination(path)
        if Path(table).resolve() in path.resolve().parents and is_table(path.name):
            raise InputError(f"{option} names a part of the table, and would overwrite it.")
        is_input = table == "-" and _is_standard_input(path)
        if (owner := "the table" if is_input else taken.setdefault(os.path.realpath(path), option)) != option:
            raise InputError(f"{option} names the same file as {owner}, and would overwrite it.")


def _is_standard_input(path: Path) -> bool:
    try:
        return os.path.samestat(os.fstat(sys.stdin.fileno()), path.stat())
    except OSError:  # there is no such file yet, or the input is no file
        return False
