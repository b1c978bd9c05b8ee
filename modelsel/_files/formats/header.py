"""Finding the header among a file's first rows."""

from collections.abc import Mapping, Sequence

import attrs

from modelsel._files.formats.table import name_key, no_such_column, trimmed
from modelsel._files.spelling.numbers import is_number
from modelsel._interfaces.errors import InputError, counted

ROWS_SEARCHED = 100

# The columns that a command needs, each with the words for its role.
Wanted = Mapping[str, str]


@attrs.frozen
class Header:
    """A row that may be the header. `n_wanted` counts the wanted columns that it names."""

    position: int
    names: list[str]
    n_wanted: int

    @property
    def n_named(self) -> int:
        return len(set(self.names) - {""})

    def require(self, wanted: Wanted) -> None:
        """Refuse a row that names no wanted column, since any other complaint would then mislead."""
        if not self.n_named:
            raise InputError("The file is empty.")
        if wanted and not self.n_wanted:
            name, role = next(iter(wanted.items()))
            raise no_such_column(name, role, [name for name in self.names if name])

    def notes(self, skipped: int) -> list[str]:
        above = f"Took row {skipped + self.position + 1} for the header, and left out "
        return [f"{above}{counted(self.position, 'row')} above it."] if self.position else []


def find_header(rows: Sequence[Sequence[str]], wanted: Wanted) -> Header:
    """Return the first row that names the wanted columns, or as many of them as any row does."""
    keys = {name_key(name) for name in wanted}
    candidates = [
        Header(position, list(map(trimmed, row)), len(keys.intersection(map(name_key, row))))
        for position, row in enumerate(rows or [[]])
    ]
    for candidate in [each for each in candidates if each.n_wanted]:
        if _is_data(candidate, candidates):
            candidates[candidate.position] = attrs.evolve(candidate, n_wanted=0)
    most = max(each.n_wanted for each in candidates)
    naming = [each for each in candidates if each.n_wanted == most]
    # A title may name the target too, but it fills few cells.
    fullest = max(each.n_named for each in naming)
    first, *later = [each for each in naming if 2 * each.n_named > fullest] or naming
    return later[0] if later and _groups(first, later[0]) else first


def _is_data(row: Header, rows: Sequence[Header]) -> bool:
    """Whether a row that happens to hold a column's name has numbers where the header above has none."""
    above = [each for each in rows[: row.position] if each.n_named >= row.n_named]
    return bool(above) and any(
        is_number(cell) and name != "" and not is_number(name)
        for name, cell in zip(above[0].names, row.names, strict=False)
    )


def _groups(upper: Header, lower: Header) -> bool:
    """Whether the upper row repeats a group's name above the names of its columns."""
    repeats = upper.n_named < sum(map(bool, upper.names))
    return repeats and lower.position == upper.position + 1 and lower.n_named > upper.n_named
