"""How large a table the estimators and the command line take."""

from modelsel._interfaces.errors import InputError

MOST_BYTES = 500_000_000
MOST_ROWS = 5_000_000
MOST_COLUMNS = 200_000  # of a table, and of its encoding if that is dense
MOST_CELLS = 250_000_000  # likewise, and the entries of a sparse matrix: 2 GB of floats
MOST_SPARSE_COLUMNS = 2_000_000
MOST_CLASSES = 200
MOST_PLAIN_COLUMNS = 2000
MOST_DENSE_WEIGHTS = 5000  # of terms, apart from the random effects that are eliminated


def check_file(n_bytes: int) -> None:
    if n_bytes > MOST_BYTES:
        raise InputError(
            f"The file has more than the limit of {MOST_BYTES / 1e6:,.0f} MB, counted without compression. "
            "Use a sample of its rows."
        )


def check_saved(n_bytes: int) -> None:
    if n_bytes > MOST_BYTES:
        raise InputError(
            f"A saved model may have {MOST_BYTES / 1e6:,.0f} MB, and this has {n_bytes / 1e6:,.0f} MB."
        )


def check_cells(n_rows: int, n_columns: int, columns: str = "columns") -> None:
    _check_shape(n_rows, n_columns, MOST_COLUMNS, columns)
    if n_rows * n_columns > MOST_CELLS:
        raise InputError(
            f"With {n_columns:,} {columns}, the table has more cells than the limit of {MOST_CELLS:,}. "
            "Use fewer rows or columns."
        )


def check_sparse(n_rows: int, n_columns: int, n_entries: int, columns: str = "columns") -> None:
    _check_shape(n_rows, n_columns, MOST_SPARSE_COLUMNS, columns)
    if n_entries > MOST_CELLS:
        raise InputError(
            f"As a sparse matrix the table has {n_entries:,} entries, and the limit is {MOST_CELLS:,}. "
            "Use fewer rows or columns."
        )


def check_encoding(n_rows: int, n_columns: int, entries_per_row: int | None) -> None:
    """`entries_per_row` is None for a dense encoding."""
    if entries_per_row is None:
        check_cells(n_rows, n_columns, "encoded columns")
    else:
        check_sparse(n_rows, n_columns, n_rows * entries_per_row, "encoded columns")


def check_term(text: str, n_columns: int, most: int) -> None:
    if n_columns > most:
        raise InputError(
            f"{text} would have {n_columns:,} coefficients, and the limit is {most:,}. "
            "Use re() for a category with many levels, and a smaller k for splines."
        )


def _check_shape(n_rows: int, n_columns: int, most_columns: int, columns: str) -> None:
    if n_rows > MOST_ROWS:
        raise InputError(
            f"The table has more rows than the limit of {MOST_ROWS:,}. Use a sample of them, or fit them on Dask."
        )
    if n_columns > most_columns:
        raise InputError(f"The table has {n_columns:,} {columns}, and the limit is {most_columns:,}.")
