"""`modelsel fit`."""

import copy
import json
import math
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import attrs

from modelsel._cli.cluster import connected, for_cluster
from modelsel._cli.terminal import remark, say, say_table
from modelsel._estimators.attributes import adopt
from modelsel._files.folder.parts import Folder, PartReader, is_table
from modelsel._files.folder.pilot import pilot_of
from modelsel._files.formats.dialect import Dialect
from modelsel._files.formats.table import Table
from modelsel._files.reading import read_table
from modelsel._files.roles import Roles, Rows, prepare
from modelsel._inference.text_tables import tables
from modelsel._interfaces.errors import InputError
from modelsel._interfaces.quoting import discreet
from modelsel._report import verdict
from modelsel._report.assessment import Assessment, assess
from modelsel._report.page import page
from modelsel._report.settings import Settings
from modelsel._runtime.progress import progress_line
from modelsel._saving.estimators import save
from modelsel._saving.files import check_destination, write_whole
from modelsel._search.budget import as_seconds

_MOST_RANKED = 30
_MOST_ESTIMATES = 50
_BAR_LENGTH = 30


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


def as_spelt_in(cells: Table, roles: Roles, settings: Settings) -> tuple[Roles, Settings]:
    """Give the columns that the options name the table's own spelling."""
    plan = settings.plan.respelt(cells.find)
    return plan.roles(roles), attrs.evolve(settings, plan=plan)


def run(data: Rows, settings: Settings, as_json: bool, out: Path | None, report: Path | None) -> None:
    remark(data.task, *data.notes)
    with progress_line(True, as_seconds(settings.max_seconds)) as show:
        assessment = assess(data, settings, show)
    remark(*(f"Warning: {warning}" for warning in assessment.warnings))
    answer = verdict.as_json(assessment)
    reading = None if data.reading is None else attrs.asdict(data.reading)
    if out:
        shared, notes = copy.copy(assessment.estimator), list(map(discreet, assessment.fitted.notes))
        saved = verdict.as_saved(assessment)
        adopt(shared, attrs.evolve(assessment.fitted, notes=notes, assessment=saved, reading=reading))
        save(shared, out)
        remark(f"Saved the model as {out}.")
    if report:
        write_whole(report, page(assessment))
        remark(f"Wrote the report to {report}.")
    if as_json:
        print(json.dumps(answer))
    else:
        _print(assessment)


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


def _print(assessment: Assessment) -> None:
    data, estimator = assessment.data, assessment.estimator
    say(f"Fitted {data.y.name!r} on {data.n_rows:,} rows.", "")
    say(verdict.caption(assessment))
    say_table([verdict.header(assessment), *verdict.error_rows(assessment)])
    say(verdict.comparison(assessment), *verdict.remarks(assessment), "")
    say(f"Status: {estimator.status_.value}", *assessment.fitted.notes, "")
    for table in tables(assessment.fitted, _MOST_ESTIMATES):
        say(*table.lines(), "")
    ranked = assessment.fitted.ranked()
    say("Inputs by relevance")
    say_table(
        (name, f"{share:6.1%}", "#" * round(_BAR_LENGTH * share))
        for name, share in ranked[:_MOST_RANKED].items()
    )
    if len(ranked) > _MOST_RANKED:
        say(f"  and {len(ranked) - _MOST_RANKED:,} more, which --json lists")
    kept = estimator.kept_
    if not kept.all():
        say("", f"Kept {kept.sum()} of {len(kept)} inputs: {', '.join(kept.index[kept])}")
