"""Which files are parts, and their cells."""

import re
from collections.abc import Mapping
from pathlib import Path
from urllib.parse import unquote

import attrs
import pandas as pd

from modelsel._files.formats.dialect import Dialect
from modelsel._files.formats.table import Table
from modelsel._files.reading import NoRows, read_table
from modelsel._interfaces.errors import InputError, listed

_TABLE = re.compile(r".*\.(parquet|(csv|tsv|tab|part)(\.(gz|bz2|xz|zst|zip))?)", re.IGNORECASE)
_HIVE_NULL = "__HIVE_DEFAULT_PARTITION__"


@attrs.frozen
class Folder:
    """`names` are the parts' paths within it. `notes` tell which files are no parts."""

    path: Path
    names: tuple[str, ...] = ()
    notes: tuple[str, ...] = ()

    @classmethod
    def at(cls, source: str) -> "Folder":
        """List the parts, of which a single file has one. As in Spark, names that begin with _ or . are skipped."""
        path = Path(source).absolute()
        if path.is_file():
            return cls(path.parent, (path.name,))
        if not path.is_dir():
            raise InputError(f"Cannot read {source}: there is no such folder.")
        files = (each.relative_to(path) for each in path.rglob("*") if each.is_file() and each.stat().st_size)
        names = sorted((each.as_posix() for each in files if not _is_hidden(each)), key=_by_numbers)
        parts, others = tuple(filter(is_table, names)), [n for n in names if not is_table(n)]
        if not parts:
            raise InputError(f"The folder {source} has no Parquet, CSV or TSV file.")
        return cls(path, parts, (f"Skipped files that are no tables: {listed(others)}.",) if others else ())


@attrs.frozen
class PartReader:
    """What a worker needs to read a part's cells."""

    folder: Path
    dialect: Dialect
    target: str

    def table(self, name: str) -> Table | None:
        """Read a part, or return None if it has no rows. A subfolder such as year=2024 is a column."""
        try:
            table = read_table(str(self.folder / name), self.dialect, {self.target: "--target"})
        except NoRows:
            return None
        return with_columns(table, columns_in_path(name))


def columns_in_path(path: str) -> dict[str, str]:
    """Return the names and values that subfolders such as year=2024 give."""
    pairs = (each.split("=", 1) for each in Path(path).parent.parts if "=" in each)
    return {unquote(key): "" if value == _HIVE_NULL else unquote(value) for key, value in pairs}


def with_columns(table: Table, values: Mapping[str, str]) -> Table:
    """Add constant columns, except those that the table has."""
    cells = table.cells.copy(deep=False)
    for name in [name for name in values if name not in cells]:
        cells[name] = pd.Series(values[name], cells.index, object)
    return attrs.evolve(table, cells=cells)


def is_table(name: str) -> bool:
    return bool(_TABLE.fullmatch(name))


def _is_hidden(path: Path) -> bool:
    return any(each.startswith(("_", ".")) for each in path.parts)


def _by_numbers(name: str) -> list[str | int]:
    """Return a key by which part 10 comes after part 9."""
    return [int(each) if position % 2 else each for position, each in enumerate(re.split(r"(\d+)", name))]
