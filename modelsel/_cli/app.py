"""The commands and their options. Each imports what it needs when it runs, so that --help is quick."""

import io
import sys
import warnings
from pathlib import Path
from time import monotonic
from typing import Annotated

import typer
from typer import Argument, Option

from modelsel._cli.arguments import FileOptions, FitOptions, StrictCommand, with_groups
from modelsel._cli.options import make_part, make_strategy
from modelsel._cli.terminal import remark
from modelsel._interfaces.errors import InputError, ModelselError

_FILE = "A CSV, TSV, Parquet or xlsx file, or - for standard input."
TableOrFolder = Annotated[str, Argument(metavar="TABLE", help=f"{_FILE} Or a folder of parts.")]
SavedModel = Annotated[Path, Argument(metavar="MODEL.json", help="A model that `fit --out` saved.")]
AsJson = Annotated[bool, Option("--json", help="Print one JSON object.")]
ReportPage = Annotated[Path | None, Option(metavar="REPORT.html", help="Write a report.")]
TimeOrder = Annotated[bool, Option("--time-order", help="Validate and test only on later rows.")]
Time = Annotated[
    str | None, Option(metavar="COLUMN", help="Sort the rows by these dates or numbers, as for --time-order.")
]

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
      modelsel fit trial.csv --target months --event died --terms "arm + s(age) + strata(site)"
      modelsel predict model.json new-houses.csv > prices.csv
      modelsel compare houses.csv --target price --model auto --terms "s(area) + town"
      modelsel anova trial.csv --target score --terms "(1 | id)" --terms "arm + (1 | id)"
      modelsel plugins
    """


@app.command(cls=StrictCommand)
@with_groups
def fit(
    table: TableOrFolder,
    options: FitOptions,
    file: FileOptions,
    model: Annotated[str, Option(metavar="NAME", help="auto, linear, kernel, mlp or a plugin's.")] = "auto",
    terms: Annotated[
        str | None,
        Option(
            metavar="TEXT",
            help="An additive or mixed model, such as 'sex + s(age) + (1 | shop)', or auto. "
            "For a loss with several predictors, write 'mean ~ s(t); scale ~ t'.",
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
    report: ReportPage = None,
    as_json: AsJson = False,
    time_order: TimeOrder = False,
    time: Time = None,
    max_seconds: Annotated[float | None, Option(metavar="S", min=0, help="A limit on all fitting.")] = None,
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

    check_outputs(table, out, report)
    settings = options.settings(
        terms,
        model=None if model == "auto" else make_part("model", model),
        strategy=list(map(make_strategy, strategy)) if strategy else "auto",
        candidates=None if candidates is None else [name.strip() for name in candidates.split(",")],
        max_seconds=max_seconds,
    )
    roles = options.roles(terms, time_order=time_order, time=time)
    with opened(table, file.dialect(), roles, settings, scheduler) as (data, settings):
        run(data, settings.after(monotonic() - began), as_json, out, report)


@app.command(cls=StrictCommand)
@with_groups
def predict(
    model: SavedModel,
    table: TableOrFolder,
    file: FileOptions,
    keep: Annotated[
        list[str] | None, Option(metavar="COLUMN", help="Copy this column to the output. Repeatable.")
    ] = None,
    interval: Annotated[
        float | None, Option(metavar="LEVEL", help="Add the ends of an interval, such as 0.9.")
    ] = None,
    of: Annotated[
        str, Option(metavar="WHAT", help="What the interval is for: observation or mean.")
    ] = "observation",
    contributions: Annotated[
        bool, Option("--contributions", help="Add what each of the model's terms adds, on the link's scale.")
    ] = False,
    quantiles: Annotated[
        str | None,
        Option(metavar="SHARES", help="Add these quantiles of the distribution, such as 0.1,0.5,0.9."),
    ] = None,
    times: Annotated[
        str | None,
        Option(metavar="NUMBERS", help="Add the chance to survive each of these times, such as 12,24,60."),
    ] = None,
) -> None:
    """Print a saved model's prediction for each row, as CSV.

    \b
    Example:
      modelsel predict model.json new-houses.csv --keep id --interval 0.9 > prices.csv
    """
    from modelsel._cli.predict import run

    run(model, table, file.dialect(), keep or (), interval, of, contributions, quantiles, times)


@app.command(cls=StrictCommand)
@with_groups
def compare(
    table: Annotated[str, Argument(metavar="TABLE", help=_FILE)],
    options: FitOptions,
    file: FileOptions,
    model: Annotated[
        list[str] | None, Option(metavar="NAME", help="auto, linear, kernel, mlp or a plugin's. Repeatable.")
    ] = None,
    terms: Annotated[
        list[str] | None, Option(metavar="TEXT", help="An additive or mixed model, or auto. Repeatable.")
    ] = None,
    scoring: Annotated[
        str | None, Option(metavar="NAME", help="A loss, or a scorer of scikit-learn's such as roc_auc.")
    ] = None,
    folds: Annotated[int | None, Option(metavar="N", min=2, help="By default 5, or 10 on few rows.")] = None,
    time_order: TimeOrder = False,
    time: Time = None,
    report: ReportPage = None,
    strategy: Annotated[
        list[str] | None,
        Option(
            metavar="NAME", help="Compare strategies for one model instead; A+B runs two in turn. Repeatable."
        ),
    ] = None,
    baseline: Annotated[
        str | None, Option(metavar="NAME", help="One of the strategies. By default the unregularized fit.")
    ] = None,
    repeats: Annotated[
        int | None,
        Option(metavar="N", min=1, max=10_000, help="Random splits for strategies, by default 20."),
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Compare models on the same folds of a table, and say which may be the best.

    \b
    Example:
      modelsel compare houses.csv --target price --model auto --model linear --terms "s(area) + town"

    \b
    Strategies for one model:
      modelsel compare houses.csv --target price --strategy lbfgs --strategy lbfgs+vobs
    """
    from modelsel._cli import compare_models, compare_strategies

    for_models = {"--terms": terms, "--scoring": scoring, "--folds": folds, "--report": report}
    for_models |= {"--time": time, "--time-order": time_order, "a second --model": len(model or ()) > 1}
    unused = for_models if strategy else {"--baseline": baseline, "--repeats": repeats}
    for flag in (flag for flag, value in unused.items() if value):
        raise InputError(f"compare takes {flag} only {'without' if strategy else 'with'} --strategy.")
    if strategy:
        compare_strategies.run(table, file.dialect(), options, model, strategy, baseline, repeats, as_json)
    else:
        models = compare_models.described(options, model or (), terms or (), time_order=time_order, time=time)
        compare_models.run(table, file.dialect(), models, scoring, folds, report, as_json)


@app.command(cls=StrictCommand)
@with_groups
def anova(
    table: Annotated[str, Argument(metavar="TABLE", help=_FILE)],
    options: FitOptions,
    file: FileOptions,
    terms: Annotated[list[str], Option(metavar="TEXT", help="One model. Repeat it, from the smallest up.")],
    as_json: AsJson = False,
) -> None:
    """Test models of terms against each other, by their likelihoods.

    \b
    Example:
      modelsel anova trial.csv --target score --terms "week + (1 | id)" --terms "week * arm + (1 | id)"
    """
    from modelsel._cli.inference import run_anova

    run_anova(table, file.dialect(), options, terms, as_json)


@app.command(cls=StrictCommand)
def means(
    model: SavedModel,
    columns: Annotated[list[str], Argument(metavar="COLUMN...", help="Categories among the model's terms.")],
    pairs: Annotated[bool, Option("--pairs", help="Test the difference between each two instead.")] = False,
    as_json: AsJson = False,
) -> None:
    """Print a saved model's prediction for each level of a category, with all else alike.

    \b
    Example:
      modelsel means model.json arm --pairs
    """
    from modelsel._cli.inference import run_means

    run_means(model, columns, pairs, as_json)


@app.command()
def plugins() -> None:
    """List the strategies, models, losses and other parts, and why any plugin did not load.

    \b
    Example:
      modelsel plugins
    """
    from modelsel._cli.plugins import run

    run()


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
