"""Columns of categories."""

import re
from collections.abc import Callable, Iterator, Sequence
from functools import cached_property
from typing import Any, cast

import attrs
import numpy as np
import pandas as pd

from modelsel._design.columns.cells import factorized, stray_text
from modelsel._design.columns.column import CONSTANT, Encoded, Input, Note, Sweep, Unusual
from modelsel._files.spelling.words import near_misses
from modelsel._interfaces.arrays import Floats, Ints
from modelsel._interfaces.errors import listed
from modelsel._interfaces.quoting import Quoting

_MOST_SHOWN = 12  # a larger category shows a third as many each of its commonest, highest and lowest
_MOST_RANKED = 10_000
_MERGED = "levels that differ only in case or outer spaces were merged: {}"
_FLOAT = re.compile(r"-?\d+(?:\.\d+|(?:\.\d+)?e-\d+)")
_MOMENT = re.compile(r"(\d{4}-\d\d-\d\d)(?:[T ](\d\d:\d\d)(:\d\d)?(?:\.0+)?(.*))?", re.IGNORECASE)


@attrs.frozen(slots=False, cache_hash=True)
class Category(Input):
    """A column of levels, with each one's share of the rows. The level None stands for an empty cell.

    Attributes:
        ignores_case: Whether text that differs from a level only in case or outer spaces is that level.
    """

    name: str
    levels: tuple[str | None, ...]
    shares: tuple[float, ...]
    ignores_case: bool

    saved_as = "category"

    @classmethod
    def learn(cls, cells: pd.Series, weights: Floats, centred: bool = True) -> "Category":
        """Spellings that differ in case or outer spaces become the commonest one, unless the levels were declared."""
        ignores_case = not isinstance(cells.dtype, pd.CategoricalDtype)
        codes, levels = _level_codes(cells)
        masses = dict(
            zip(levels, (np.bincount(codes, weights, len(levels)) / weights.sum()).tolist(), strict=True)
        )
        shares = {
            level: masses[level] for level in [*sorted(cast(list[str], levels[:-1])), None] if masses[level]
        }
        if ignores_case and cells.dtype.kind == "O" and len(set(map(_folded, shares))) < len(shares):
            spellings: dict[str | None, list[str | None]] = {}
            for level in shares:
                spellings.setdefault(_folded(level), []).append(level)
            shares = {
                max(alike, key=masses.__getitem__): sum(map(masses.__getitem__, alike))
                for alike in spellings.values()
            }
        return cls(cells.name, tuple(shares), tuple(shares.values()), ignores_case)

    @classmethod
    def of_whole_numbers(cls, cells: pd.Series, weights: Floats) -> tuple["Category", Ints]:
        """Learn and read NumPy's integers in one pass, as the many levels of a grouping often are."""
        codes, distinct = pd.factorize(cells.to_numpy(), sort=True)
        has_rows = (shares := np.bincount(codes, weights) / weights.sum()) > 0
        column = cls(
            cells.name, tuple(map(str, distinct[has_rows].tolist())), tuple(shares[has_rows].tolist()), True
        )
        return column, np.where(has_rows, np.cumsum(has_rows) - 1, -1)[codes]

    def in_declared_order(self, cells: pd.Series) -> "Category":
        """Put the levels of a pandas category in its order, and those of numbers by size."""
        if isinstance(cells.dtype, pd.CategoricalDtype):
            declared = cells.cat.categories
        elif cells.dtype.kind in "iuf":
            declared = factorized(cells)[1].sort_values()
        else:
            return self
        shares = dict(zip(self.levels, self.shares, strict=True))
        shares = {level: shares[level] for level in _as_levels(declared) if level in shares} | shares
        return attrs.evolve(self, levels=tuple(shares), shares=tuple(shares.values()))

    @property
    def width(self) -> int:
        return len(self.levels) if len(self.levels) > 1 else 0

    @property
    def n_levels(self) -> int:
        return self.width

    @property
    def usual(self) -> float:
        return np.nan

    @property
    def level_names(self) -> list[str]:
        return ["(empty)" if level is None else level for level in self.levels]

    @cached_property
    def commonest(self) -> int:
        return int(np.argmax(self.shares))

    @property
    def stray_text(self) -> str | None:
        return stray_text(pd.Series(self._texts, dtype=object))

    def read(self, cells: pd.Series) -> Floats:
        codes, levels = _level_codes(cells)
        positions = np.array(list(map(self._as_spelt.get, levels)), dtype=np.float64)
        for at in np.flatnonzero(np.isnan(positions[:-1])).tolist():
            positions[at] = self._position(levels[at])
        return positions[codes]

    def read_cell(self, cell: Any) -> float:
        if cell is not None and type(cell) not in (str, int, float, bool):
            raise Unusual
        return self._positions[None if cell is None or cell != cell else self._key(_as_level(cell))]

    def unseen(self, cells: pd.Series) -> list[str]:
        levels = [each for each in _level_codes(cells)[1] if each is not None]
        has_new_gaps = self.width and None not in self._positions and cells.hasnans
        new = [repr(level) for level in levels if self._position(level) is None]
        return new + ["empty cells"] * bool(has_new_gaps)

    def encoded(self) -> Iterator[Encoded]:
        if self.width:
            pairs = zip(self.level_names, self.shares, strict=True)
            yield from (Encoded(f"{self.name}[{level}]", share, 1, 0, 1) for level, share in pairs)

    def as_cells(self, decoded: Floats) -> Any:
        return pd.Categorical.from_codes(np.nan_to_num(decoded, nan=-1).astype(np.intp), range(self.width))

    def notes(self) -> Iterator[Note]:
        if not self.width:
            yield CONSTANT, self.name

    def merged(self, cells: pd.Series) -> Iterator[Note]:
        """Say which spellings of the training cells count as another."""
        for spelling in _level_codes(cells)[1] if cells.dtype.kind == "O" else ():
            if spelling in self._as_spelt:
                continue
            position = self._positions.get(self._key(spelling))
            if position is not None and self.levels[position] != spelling:
                yield (
                    _MERGED,
                    Quoting(f"{spelling!r} with {self.levels[position]!r} in {self.name}", f"in {self.name}"),
                )

    def doubts(self, cells: pd.Series) -> Iterator[str]:
        if (word := self.stray_text) is not None:
            yield Quoting(
                f"Column {self.name!r} is read as {len(self._texts):,} categories, because it has text such as "
                f"{word!r} among its numbers. If they are amounts, replace that text by NaN.",
                f"Column {self.name!r} is read as categories, because it has text among its numbers.",
            )
        if pairs := near_misses(self._texts):
            said = f"Column {self.name!r} has levels that look alike but are kept apart"
            yield Quoting(f"{said}: {listed(pairs)}.", f"{said}.")

    def sweeps(self, every: Floats, sample: Floats, heights: Callable[[Floats], Floats]) -> Iterator[Sweep]:
        names, shown = self.level_names, np.argsort(np.negative(self.shares), kind="stable")
        title, headings = self.name, {}
        if len(shown) > _MOST_SHOWN:
            # One row is enough to rank the levels, which is exact unless the model has interactions.
            count, others = _MOST_SHOWN // 3, shown[_MOST_SHOWN // 3 : _MOST_RANKED]
            falling = others[np.argsort(-heights(others.astype(float)), kind="stable")]
            shown = np.concatenate([shown[:count], falling[:count], falling[-count:]])
            ranked = f"; the commonest {_MOST_RANKED:,} were ranked" * (len(names) > _MOST_RANKED)
            title = f"{self.name} ({len(names):,} levels{ranked})"
            headings = {
                0: "the commonest",
                count: "the highest of the others",
                2 * count: "the lowest of the others",
            }
        yield Sweep(title, shown.astype(float), [names[code] for code in shown], headings=headings)

    @property
    def _texts(self) -> list[str]:
        return [level for level in self.levels if level is not None]

    @cached_property
    def _as_spelt(self) -> dict[str | None, int]:
        return dict(zip(self.levels, range(len(self.levels)), strict=True))

    @cached_property
    def _positions(self) -> dict[str | None, int]:
        return {self._key(level): position for position, level in enumerate(self.levels)}

    @cached_property
    def _positions_by_value(self) -> dict[str | None, int]:
        return {_by_value(level): position for level, position in self._positions.items()}

    def _position(self, level: str | None) -> int | None:
        if (key := self._key(level)) in self._positions:
            return self._positions[key]
        return self._positions_by_value.get(value) if (value := _by_value(key)) else None

    def _key(self, level: str | None) -> str | None:
        return _folded(level) if self.ignores_case else level


def _level_codes(cells: pd.Series) -> tuple[Ints, Sequence[str | None]]:
    """Give each row's position among the distinct levels, and those levels as text. The last is None."""
    codes, distinct = factorized(cells)
    if cells.dtype == object and not {0, 1}.isdisjoint(distinct.tolist()):  # Python calls True and 1 equal
        codes, distinct = factorized(cells.map(_as_level, na_action="ignore"))
    texts = [*_as_levels(distinct), None]  # an empty cell has the code -1
    if len(levels := dict.fromkeys(texts)) == len(texts):
        return np.where(codes < 0, len(distinct), codes), texts
    position = {text: i for i, text in enumerate(levels)}
    return np.array([position[text] for text in texts])[codes], list(position)


def _as_levels(values: pd.Index) -> list[str]:
    may_have_floats = values.dtype.kind not in "iub" and values.inferred_type != "string"
    return list(map(_as_level if may_have_floats else str, values.tolist()))


def _folded(level: str | None) -> str | None:
    return level and level.strip().casefold()


def _by_value(level: str | None) -> str | None:
    """Give one spelling to a moment whether it was text or a date, and to a number whether it had 32 bits or 64.

    Any other level gives None.
    """
    if level and (match := _MOMENT.fullmatch(level)):
        day, clock, seconds, rest = match.groups("")
        return f"{day} {clock or '00:00'}{seconds or ':00'}{'+00:00' if rest in ('Z', 'z') else rest}"
    if (
        level and _FLOAT.fullmatch(level) and abs(float(level)) < 2**24
    ):  # larger ones have no fraction in 32 bits
        return str(np.float32(level)) if float(np.float32(level)) == float(level) else level
    return None


def _as_level(value: Any) -> str:
    """The level 1 stays the same when an empty cell turns its column into floats."""
    is_whole = isinstance(value, float | np.floating) and float(value).is_integer()
    return str(int(value) if is_whole else value)
