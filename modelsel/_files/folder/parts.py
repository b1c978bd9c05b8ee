"""Which files are parts, and their cells."""

import re
from collections.abc import Iterator, Set
from pathlib import Path
from urllib.parse import unquote

import attrs
import pandas as pd

from modelsel._files.formats.dialect import Dialect
from modelsel._files.formats.header import Wanted
from modelsel._files.formats.table import Table, name_key
from modelsel._files.reading import NoRows, read_table
from modelsel._interfaces.errors import InputError, listed
from modelsel._interfaces.quoting import Quoting

_TABLE = re.compile(r".*\.(parquet|(csv|tsv|tab|part)(\.(gz|bz2|xz|zst|zip))?)", re.IGNORECASE)
# Only the log of such a table tells which of its files still count.
_LOGS = {
    "_delta_log": "a Delta Lake table",
    ".hoodie": "a Hudi table",
    "metadata/*.metadata.json*": "an Iceberg table",
    "snapshot/snapshot-[0-9]*": "a Paimon table",
    "_spark_metadata": "the output of a Spark stream",
}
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
        inner = path.resolve()
        while "=" in inner.name or inner.name == "data":  # a table's log lies above these
            _refuse_logged(inner := inner.parent)
        names = sorted(
            (each.relative_to(path).as_posix() for each in _files_in(path, set())), key=_by_numbers
        )
        parts, others = tuple(filter(is_table, names)), [n for n in names if not is_table(n)]
        if not parts:
            raise InputError(f"The folder {source} has no Parquet, CSV or TSV file.")
        said = "Skipped files that are no tables"  # their paths may name levels
        return cls(path, parts, (Quoting(f"{said}: {listed(others)}.", f"{said}."),) if others else ())


@attrs.frozen
class PartReader:
    """What a worker needs to read a part's cells."""

    folder: Path
    dialect: Dialect
    target: str

    def table(self, name: str) -> Table | None:
        """Read a part, or return None if it has no rows. A subfolder such as year=2024 is a column."""
        try:
            return read_part(str(self.folder / name), name, self.dialect, {self.target: "--target"})
        except NoRows:
            return None


def read_part(
    source: str, path: str, dialect: Dialect, wanted: Wanted, levels: Set[str] | None = None
) -> Table:
    """Read a file, and add a column that it lacks for each subfolder such as year=2024 in `path`."""
    pairs = (each.split("=", 1) for each in Path(path).parent.parts if "=" in each)
    values = {unquote(key): "" if value == _HIVE_NULL else unquote(value) for key, value in pairs}
    in_file = {name: role for name, role in wanted.items() if name_key(name) not in map(name_key, values)}
    table = read_table(source, dialect, in_file, levels)
    cells = table.cells.copy(deep=False)
    for name in [name for name in values if name_key(name) not in map(name_key, cells)]:
        cells[name] = pd.Series(values[name], cells.index, object)
    return attrs.evolve(table, cells=cells)


def is_table(name: str) -> bool:
    return bool(_TABLE.fullmatch(name))


def _files_in(folder: Path, seen: set[Path]) -> Iterator[Path]:
    """Yield the files that are neither hidden nor empty. Links are followed, and what two lead to counts once."""
    _refuse_logged(folder)
    seen.add(folder.resolve())
    for path in sorted(folder.iterdir(), key=lambda path: (path.is_symlink(), path)):
        if path.name.startswith(".") or (path.name.startswith("_") and "=" not in path.name):
            continue
        if not path.exists():
            raise InputError(f"Cannot read {path}: it is a link that leads nowhere.")
        if (real := path.resolve()) not in seen:
            seen.add(real)
            yield from _files_in(path, seen) if path.is_dir() else [path] * bool(path.stat().st_size)


def _refuse_logged(folder: Path) -> None:
    for kind in (kind for pattern, kind in _LOGS.items() if any(folder.glob(pattern))):
        raise InputError(
            f"{folder} is {kind}, whose files may hold rows that were deleted or replaced. Export its current rows "
            "to a folder of plain Parquet files."
        )


def _by_numbers(name: str) -> list[str | int]:
    """Return a key by which part 10 comes after part 9."""
    return [int(each) if position % 2 else each for position, each in enumerate(re.split(r"(\d+)", name))]
