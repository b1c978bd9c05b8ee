"""The arguments and options that several commands share."""

from typing import Annotated

from typer import Argument, Option

from modelsel._files.formats.dialect import Dialect
from modelsel._interfaces.errors import InputError

TableFile = Annotated[
    str, Argument(metavar="TABLE", help="A CSV, TSV, Parquet or xlsx file, or - for standard input.")
]
TableOrFolder = Annotated[
    str,
    Argument(
        metavar="TABLE", help="A CSV, TSV, Parquet or xlsx file, a folder of parts, or - for standard input."
    ),
]
Target = Annotated[str, Option(metavar="COLUMN", help="The column to predict.")]
LossName = Annotated[
    str | None,
    Option(
        metavar="NAME",
        help="squared, poisson, negative-binomial, gamma, tweedie, quantile, softmax or a plugin's. "
        "By default from the target.",
    ),
]
RegularizerName = Annotated[
    str | None,
    Option(
        metavar="NAME",
        help="lasso, elastic-net, group-lasso, weight-decay or a plugin's. By default one weight decay per column.",
    ),
]
Ignore = Annotated[list[str] | None, Option(metavar="COLUMN", help="Leave this column out. Repeatable.")]
Categories = Annotated[
    list[str] | None, Option(metavar="COLUMN", help="Read this column as categories. Repeatable.")
]
Weight = Annotated[str | None, Option(metavar="COLUMN", help="Each row's weight.")]
Group = Annotated[
    str | None, Option(metavar="COLUMN", help="Keep rows of one label on one side of every split.")
]
AsJson = Annotated[bool, Option("--json", help="Print one JSON object.")]
Seed = Annotated[
    int, Option(metavar="N", min=0, max=2**32 - 1, help="Fixes the splits and starting weights.")
]
Jobs = Annotated[int | None, Option(metavar="N", help="Processes to use; -1 for one per core.")]
Sep = Annotated[str | None, Option(metavar="CHAR", help="Between cells, or 'tab'. By default from the file.")]
Decimal = Annotated[str | None, Option(metavar="CHAR", help="The decimal mark. By default from the file.")]
Thousands = Annotated[str | None, Option(metavar="CHAR", help="The thousands separator.")]
FileEncoding = Annotated[str, Option(metavar="NAME", help="The file's text encoding.")]
SkipRows = Annotated[int, Option(metavar="N", min=0, max=10_000, help="Lines to skip above the header.")]
DayFirst = Annotated[bool, Option("--day-first", help="Read 03/04/2024 as 3 April.")]
MonthFirst = Annotated[bool, Option("--month-first", help="Read 03/04/2024 as March 4.")]


def dialect_of(
    sep: str | None,
    decimal: str | None,
    thousands: str | None,
    encoding: str,
    skip_rows: int,
    day_first: bool,
    month_first: bool,
) -> Dialect:
    if day_first and month_first:
        raise InputError("Pass --day-first or --month-first, not both.")
    order = day_first if day_first or month_first else None
    return Dialect(
        sep=sep, decimal=decimal, thousands=thousands, encoding=encoding, skip_rows=skip_rows, day_first=order
    )
