"""The commands and their options. Each imports what it needs when it runs, so that --help is quick."""

import io
import re
import sys
import warnings
from pathlib import Path
from time import monotonic
from typing import Annotated, Any

import typer
from typer import Argument, Option

from modelsel._cli.arguments import (
    AsJson,
    Categories,
    DayFirst,
    Decimal,
    FileEncoding,
    Group,
    Ignore,
    Jobs,
    LossName,
    MonthFirst,
    RegularizerName,
    Seed,
    Sep,
    SkipRows,
    TableFile,
    TableOrFolder,
    Target,
    Thousands,
    Weight,
    dialect_of,
)
from modelsel._cli.options import column_kinds, make_part, split_options
from modelsel._cli.terminal import remark
from modelsel._interfaces.errors import ModelselError

app = typer.Typer(
    add_completion=False, no_args_is_help=True, rich_markup_mode=None, pretty_exceptions_enable=False
)


def _print_version(is_asked: bool) -> None:
    if is_asked:
        from importlib import metadata

        print(f"modelsel {metadata.version('modelsel')}")
        raise typer.Exit


@app.callback()
def modelsel(
    version: Annotated[
        bool, Option("--version", help="Print the version and exit.", callback=_print_version, is_eager=True)
    ] = False,
) -> None:
    """Fit linear and additive models, boosted trees, kernels and small nets to a table. They tune themselves.

    \b
    Examples:
      modelsel fit houses.csv --target price --out model.json --report report.html
      modelsel fit claims.csv --target claims --loss poisson --terms "sex + s(age) + exposure(years)"
      modelsel predict model.json new-houses.csv > prices.csv
      modelsel compare houses.csv --target price --strategy auto --strategy lbfgs
      modelsel plugins
    """


@app.command()
def fit(
    table: TableOrFolder,
    target: Target,
    model: Annotated[str, Option(metavar="NAME", help="auto, linear, kernel, mlp or a plugin's.")] = "auto",
    terms: Annotated[
        str | None,
        Option(
            metavar="TEXT", help="An additive or mixed model, such as 'sex + s(age) + re(shop)', or auto."
        ),
    ] = None,
    candidates: Annotated[
        str | None,
        Option(metavar="NAMES", help="What the default model may blend, such as linear,additive,trees."),
    ] = None,
    strategy: Annotated[
        list[str] | None, Option(metavar="NAME", help="NAME or NAME:option=value. Several run in turn.")
    ] = None,
    out: Annotated[Path | None, Option(metavar="MODEL.json", help="Save the model.")] = None,
    report: Annotated[Path | None, Option(metavar="REPORT.html", help="Write a report.")] = None,
    regularizer: RegularizerName = None,
    loss: LossName = None,
    as_json: AsJson = False,
    ignore: Ignore = None,
    category: Categories = None,
    column: Annotated[
        list[str] | None,
        Option(
            metavar="NAME=KIND", help="number, category, date, text, ignore or a plugin's kind. Repeatable."
        ),
    ] = None,
    exposure: Annotated[
        str | None, Option(metavar="COLUMN", help="What the prediction is in proportion to.")
    ] = None,
    offset: Annotated[
        str | None, Option(metavar="COLUMN", help="What to add on the scale of the link.")
    ] = None,
    weight: Weight = None,
    group: Group = None,
    time_order: Annotated[bool, Option("--time-order", help="Validate and test only on later rows.")] = False,
    time: Annotated[
        str | None,
        Option(metavar="COLUMN", help="Sort the rows by these dates or numbers, as for --time-order."),
    ] = None,
    seed: Seed = 0,
    max_seconds: Annotated[float | None, Option(metavar="S", min=0, help="A limit on all fitting.")] = None,
    jobs: Jobs = None,
    sep: Sep = None,
    decimal: Decimal = None,
    thousands: Thousands = None,
    encoding: FileEncoding = "utf-8",
    skip_rows: SkipRows = 0,
    day_first: DayFirst = False,
    month_first: MonthFirst = False,
    scheduler: Annotated[
        str | None,
        Option(metavar="ADDRESS", help="Fit a folder of parts on this Dask scheduler, or on a 'local' one."),
    ] = None,
) -> None:
    """Fit a model, and state its test error and the relevance of each input.

    \b
    Example:
      modelsel fit houses.csv --target price --ignore id --out model.json --report report.html

    \b
    On a folder of parts:
      modelsel fit trips/ --target fare --terms auto --scheduler local
    """
    began = monotonic()
    from modelsel._cli.fit import check_outputs, opened, run
    from modelsel._design.plan import Plan
    from modelsel._files.roles import Roles
    from modelsel._report.settings import Settings

    check_outputs(table, out, report)
    settings = Settings(
        model=None if model == "auto" else make_part("model", model),
        regularizer=None if regularizer is None else make_part("regularizer", regularizer),
        strategy=[_strategy(text) for text in strategy] if strategy else "auto",
        plan=Plan(terms=terms, columns=column_kinds(column or ()), exposure=exposure, offset=offset),
        candidates=None if candidates is None else [name.strip() for name in candidates.split(",")],
        max_seconds=max_seconds,
        n_jobs=jobs,
        seed=seed,
    )
    dialect = dialect_of(sep, decimal, thousands, encoding, skip_rows, day_first, month_first)
    roles = Roles(
        target=target,
        loss=None if loss is None else make_part("loss", loss),
        ignore=ignore or (),
        category=category or (),
        weight=weight,
        group=group,
        time_order=time_order,
        time=time,
    )
    with opened(table, dialect, roles, settings, scheduler) as (data, settings):
        run(data, settings.after(monotonic() - began), as_json, out, report)


@app.command()
def predict(
    model: Annotated[Path, Argument(metavar="MODEL.json", help="A model that `fit --out` saved.")],
    table: TableOrFolder,
    keep: Annotated[
        list[str] | None, Option(metavar="COLUMN", help="Copy this column to the output. Repeatable.")
    ] = None,
    interval: Annotated[
        float | None,
        Option(metavar="LEVEL", help="Add the ends of an interval, such as 0.9."),
    ] = None,
    of: Annotated[
        str, Option(metavar="WHAT", help="What the interval is for: observation or mean.")
    ] = "observation",
    sep: Sep = None,
    decimal: Decimal = None,
    thousands: Thousands = None,
    encoding: FileEncoding = "utf-8",
    skip_rows: SkipRows = 0,
    day_first: DayFirst = False,
    month_first: MonthFirst = False,
) -> None:
    """Print a saved model's prediction for each row, as CSV.

    \b
    Example:
      modelsel predict model.json new-houses.csv --keep id --interval 0.9 > prices.csv
    """
    from modelsel._cli.predict import run

    dialect = dialect_of(sep, decimal, thousands, encoding, skip_rows, day_first, month_first)
    run(model, table, dialect, keep or (), interval, of)


@app.command()
def compare(
    table: TableFile,
    target: Target,
    strategy: Annotated[
        list[str], Option(metavar="NAME", help="NAME or NAME:option=value; A+B runs two in turn. Repeatable.")
    ],
    model: Annotated[str, Option(metavar="NAME", help="linear, mlp or a plugin's.")] = "linear",
    baseline: Annotated[
        str | None, Option(metavar="NAME", help="One of the strategies. By default the unregularized fit.")
    ] = None,
    repeats: Annotated[int, Option(metavar="N", min=1, max=10_000, help="Random splits to test on.")] = 20,
    regularizer: RegularizerName = None,
    loss: LossName = None,
    as_json: AsJson = False,
    ignore: Ignore = None,
    category: Categories = None,
    weight: Weight = None,
    group: Group = None,
    seed: Seed = 0,
    jobs: Jobs = None,
    sep: Sep = None,
    decimal: Decimal = None,
    thousands: Thousands = None,
    encoding: FileEncoding = "utf-8",
    skip_rows: SkipRows = 0,
    day_first: DayFirst = False,
    month_first: MonthFirst = False,
) -> None:
    """Compare strategies on the same random splits of a table.

    \b
    Example:
      modelsel compare houses.csv --target price --strategy lbfgs --strategy lbfgs+vobs
    """
    from modelsel._cli.compare import run
    from modelsel._files.reading import read_table
    from modelsel._files.roles import Roles, prepare
    from modelsel._report.settings import Settings

    settings = Settings(
        model=make_part("model", model),
        regularizer=None if regularizer is None else make_part("regularizer", regularizer),
        n_jobs=jobs,
        seed=seed,
    )
    chains = {text: [_strategy(link) for link in re.split(r"\+(?=[A-Za-z])", text)] for text in strategy}
    dialect = dialect_of(sep, decimal, thousands, encoding, skip_rows, day_first, month_first)
    roles = Roles(
        target=target,
        loss=None if loss is None else make_part("loss", loss),
        ignore=ignore or (),
        category=category or (),
        weight=weight,
        group=group,
    )
    data = prepare(read_table(table, dialect, {target: "--target"}), roles)
    run(data, settings, chains, baseline=baseline, repeats=repeats, as_json=as_json)


@app.command()
def plugins() -> None:
    """List the strategies, models, losses and other parts, and why any plugin did not load.

    \b
    Example:
      modelsel plugins
    """
    from modelsel._cli.plugins import run

    run()


def _strategy(text: str) -> Any:
    """A strategy that can prune removes whole columns, unless the text names its unit."""
    strategy = make_part("strategy", text)
    if getattr(strategy, "unit", None) == "weight" and "unit" not in split_options(text)[1]:
        strategy = make_part("strategy", f"{text}{',' if ':' in text else ':'}unit=input")
    return strategy


def main() -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    with warnings.catch_warnings():
        warnings.showwarning = lambda message, *_, **__: remark(f"Warning: {message}")
        try:
            app()
        except (ModelselError, OSError) as error:
            lines = str(error).splitlines()
            marked = lines[-2:] if lines and lines[-1].strip() == "^" else []  # a text, and a mark under it
            remark(f"Error: {' '.join(lines[: len(lines) - len(marked)])}", *marked)
            sys.exit(2)
