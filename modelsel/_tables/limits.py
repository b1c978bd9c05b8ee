"""How large a table the estimators and the command line take."""

from collections.abc import Sequence

from modelsel._interfaces.errors import InputError
from modelsel._tables.columns import Category, Column

MOST_BYTES = 500_000_000
MOST_ROWS = 5_000_000
MOST_COLUMNS = 200_000  # after encoding
MOST_CELLS = 250_000_000  # after encoding: 2 GB of floats
MOST_LEVELS = 2_000
MOST_CLASSES = 200


def check_file(n_bytes: int) -> None:
    if n_bytes > MOST_BYTES:
        raise InputError(
            f"The file has {n_bytes / 1e6:,.0f} MB, and the limit is {MOST_BYTES / 1e6:,.0f} MB. "
            "Use a sample of its rows."
        )


def check_saved(n_bytes: int) -> None:
    if n_bytes > MOST_BYTES:
        raise InputError(
            f"A saved model may have {MOST_BYTES / 1e6:,.0f} MB, and this has {n_bytes / 1e6:,.0f} MB."
        )


def check_encoding(n_rows: int, columns: Sequence[Column]) -> None:
    for column in columns:
        if isinstance(column, Category) and len(column.levels) > MOST_LEVELS:
            raise InputError(
                f"Column {column.name!r} has {len(column.levels):,} levels, and the limit is {MOST_LEVELS:,}. "
                "Merge its rare levels, or leave it out."
            )
    check_cells(n_rows, sum(column.width for column in columns))


def check_cells(n_rows: int, n_columns: int) -> None:
    if n_rows > MOST_ROWS:
        raise InputError(f"The table has more rows than the limit of {MOST_ROWS:,}. Use a sample of them.")
    if n_columns > MOST_COLUMNS:
        raise InputError(f"The table has {n_columns:,} encoded columns, and the limit is {MOST_COLUMNS:,}.")
    if n_rows * n_columns > MOST_CELLS:
        raise InputError(
            f"The table has {n_rows:,} rows and {n_columns:,} encoded columns, and the limit on their product "
            f"is {MOST_CELLS:,}. Use fewer rows, columns or levels."
        )
