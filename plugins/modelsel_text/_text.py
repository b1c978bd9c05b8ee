"""The kind `text`: words, word pairs and pieces of words, each as a block of TF-IDF weights."""

from __future__ import annotations

import string
from collections.abc import Mapping, Sequence
from itertools import compress
from typing import TYPE_CHECKING, Any
from zlib import crc32

import attrs
import numpy as np
from numpy.typing import NDArray

import modelsel as ms
from modelsel_text._words import Ints, Words, joined, pieces_of

if TYPE_CHECKING:
    import pandas as pd

Floats = NDArray[np.float64]

_MOST_ENTRIES = 40_000  # in each block
# A rare word is kept only as a hash so short that one in eight of all words matches some. One of a single row is not.
_FEWEST_ROWS_TO_HASH, _HASHES_PER_WORD = 2, 8
_LONGEST_NAME = (
    10  # words. A longer text counts once however often it comes, or its copies would give it away
)
# In all texts, and in the mean. With more words, pieces cost far more time than they gain.
_MOST_WORDS_FOR_PIECES, _LONGEST_FOR_PIECES = 100_000, 25
_SHAPES = {"capitals": string.ascii_uppercase.encode(), "digits": string.digits.encode()}


@attrs.frozen
class Text(ms.ColumnKind):
    """Free text or names, in any script.

    Parameters
    ----------
    min_rows : int, default 5
        A word, a pair or a piece that fewer rows have is left out, and so never reaches a saved model.
    """

    min_rows: int = attrs.field(default=5)

    @min_rows.validator
    def _check(self, _: object, value: object) -> None:
        if isinstance(value, bool) or not isinstance(value, int | np.integer) or value < 1:
            raise ms.InputError(f"min_rows must be a whole number of 1 or more, not {value!r}.")

    def learn(self, cells: pd.Series, weights: Floats) -> dict[str, Any]:
        texts, copies = np.unique(np.array(texts_of(cells), dtype=object), return_counts=True)
        words = Words.of(texts.tolist())
        rows = np.where(np.bincount(words.rows, minlength=len(texts)) > _LONGEST_NAME, 1, copies)
        present = _counts(words.rows, words.codes, len(texts), len(words.distinct)).sign()
        learnt: dict[str, Any] = {"rarities": {}}

        def common(block: str, entries: Any, has: Any) -> list[Any]:
            """List those of a block's entries that enough rows have, in their order, and note how rare each is."""
            counts = rows @ has
            kept = np.argsort(-counts, kind="stable")[: min(np.sum(counts >= self.min_rows), _MOST_ENTRIES)]
            kept = np.array(sorted(kept.tolist(), key=entries.__getitem__), dtype=np.intp)
            learnt["rarities"][block] = _rarity(counts[kept], rows.sum())
            return [entries[at] for at in kept.tolist()]

        learnt["words"] = _numbered(common("words", words.distinct, present))
        counts = rows @ present
        rare = list(compress(words.distinct, (counts >= _FEWEST_ROWS_TO_HASH) & (counts < self.min_rows)))
        learnt["modulus"] = _HASHES_PER_WORD * len(rare) + 1
        learnt["hashes"] = np.unique(_hashes(rare[:_MOST_ENTRIES], learnt["modulus"]))
        learnt["rarities"]["words"] = np.append(
            learnt["rarities"]["words"], np.full(len(learnt["hashes"]), _rarity(3, rows.sum()))
        )
        own, keys = words.pairs(words.among(learnt["words"]), len(learnt["words"]))
        distinct, codes = np.unique(keys, return_inverse=True)
        has = _counts(own, codes, len(texts), len(distinct)).sign()
        learnt["pairs"] = np.array(common("pairs", distinct, has), dtype=np.int64)
        if len(words.codes) <= min(_MOST_WORDS_FOR_PIECES, _LONGEST_FOR_PIECES * len(texts)):
            every = _numbered(sorted({piece for word in words.distinct for piece in pieces_of(word)}))
            has = (present @ _pieces_by_word(words, every)).sign()
            learnt["pieces"] = _numbered(common("pieces", list(every), has))
        return learnt

    def encode(self, learnt: Any, cells: pd.Series) -> Mapping[str, Any]:
        words, n_rows, n_words = Words.of(texts := texts_of(cells)), len(cells), len(learnt["words"])
        numbers = words.among(learnt["words"])
        rows, keys = words.pairs(numbers, n_words)
        pairs = _positions(learnt["pairs"], keys)
        hashed = _positions(learnt["hashes"], _hashes(words.distinct, learnt["modulus"]))[words.codes]
        numbers = np.where((numbers < 0) & (hashed >= 0), n_words + hashed, numbers)
        counts = {
            "words": _counts(
                words.rows[numbers >= 0], numbers[numbers >= 0], n_rows, n_words + len(learnt["hashes"])
            ),
            "pairs": _counts(rows[pairs >= 0], pairs[pairs >= 0], n_rows, len(learnt["pairs"])),
        }
        if "pieces" in learnt:
            by_word = _counts(words.rows, words.codes, n_rows, len(words.distinct))
            counts["pieces"] = by_word @ _pieces_by_word(words, learnt["pieces"])
        blocks = {name: _weighted(each, learnt["rarities"][name]) for name, each in counts.items()}
        return {**_shapes(texts), **blocks}

    def labels(self, learnt: Any) -> Mapping[str, Sequence[str]]:
        words = list(learnt["words"])
        pairs = (divmod(key, len(words)) for key in learnt["pairs"].tolist())
        return {
            "words": words + [""] * len(learnt["hashes"]),
            "pairs": [joined(words[first], words[second]) for first, second in pairs],
        }


def texts_of(cells: pd.Series) -> list[str]:
    """An empty cell is an empty text."""
    return [str(each).strip() for each in cells.to_numpy(object, na_value="").tolist()]


def _numbered(entries: list[str]) -> dict[str, int]:
    return {entry: number for number, entry in enumerate(entries)}


def _rarity(counts: Floats | int, n_rows: int) -> Any:
    return np.round(1 + np.log((1 + n_rows) / (1 + counts)), 2)


def _hashes(words: list[str], modulus: int) -> Ints:
    return np.array([crc32(word.encode()) for word in words], dtype=np.int64) % modulus


def _positions(known: Ints, keys: Ints) -> Ints:
    """Find each key among the `known` ones, which are in order, or give -1."""
    found = known.searchsorted(keys)
    return np.where(known.take(found, mode="clip") == keys, found, -1) if len(known) else found - 1


def _counts(rows: Ints, columns: Ints, n_rows: int, n_columns: int) -> Any:
    """Count how often each row has each column. `rows` are in order."""
    from scipy.sparse import csr_array  # a model without text predicts without SciPy

    starts = rows.searchsorted(np.arange(n_rows + 1)).astype(np.int32)
    counts = csr_array((np.ones(len(rows)), columns.astype(np.int32), starts), (n_rows, n_columns))
    counts.sum_duplicates()
    return counts


def _pieces_by_word(words: Words, numbers: dict[str, int]) -> Any:
    found = [
        (row, numbers[each])
        for row, word in enumerate(words.distinct)
        for each in pieces_of(word)
        if each in numbers
    ]
    rows, columns = np.array(found, dtype=np.int64).reshape(-1, 2).T
    return _counts(rows, columns, len(words.distinct), len(numbers))


def _weighted(counts: Any, rarities: Floats) -> Any:
    """Take the logarithm of each count, weigh it by its rarity, and give each row a length of 1."""
    counts.data = (1 + np.log(counts.data)) * rarities[counts.indices]
    rows = np.arange(counts.shape[0]).repeat(np.diff(counts.indptr))
    counts.data /= np.sqrt(np.bincount(rows, np.square(counts.data)))[rows]
    return counts


def _shapes(texts: list[str]) -> dict[str, Floats]:
    """What the words do not show: the length, and the shares of capitals and of digits."""
    lengths, written = (
        np.array([len(text) for text in texts]),
        [text.encode(errors="ignore") for text in texts],
    )
    counts = {
        name: [len(each) - len(each.translate(None, signs)) for each in written]
        for name, signs in _SHAPES.items()
    }
    return {"length": np.log1p(lengths)} | {
        name: np.sqrt(each / np.maximum(lengths, 1)) for name, each in counts.items()
    }
