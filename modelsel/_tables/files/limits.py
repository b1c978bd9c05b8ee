"""How large a file the command line reads."""

from modelsel._interfaces.errors import InputError
from modelsel._tables import limits


def check_bytes(n_bytes: int) -> None:
    if n_bytes > limits.MOST_BYTES:
        raise InputError(
            f"The file has more than the limit of {limits.MOST_BYTES / 1e6:,.0f} MB, counted without compression. "
            "Use a sample of its rows."
        )


def check_shape(n_rows: int, n_columns: int) -> None:
    if n_rows > limits.MOST_ROWS:
        raise InputError(
            f"The table has more rows than the limit of {limits.MOST_ROWS:,}. Use a sample of them."
        )
    if n_columns > limits.MOST_COLUMNS:
        raise InputError(f"The table has {n_columns:,} columns, and the limit is {limits.MOST_COLUMNS:,}.")
    if n_rows * n_columns > limits.MOST_CELLS:
        raise InputError(
            f"The table has more cells than the limit of {limits.MOST_CELLS:,}. Use fewer rows or columns."
        )
