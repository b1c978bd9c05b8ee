"""Cutting texts into words, in any script. Saved models rely on every detail here."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import count
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

# Thai, Lao, Tibetan, Myanmar, Khmer, kana and Chinese characters.
_WITHOUT_SPACES = re.compile("[\u0e00-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u9fff\U00020000-\U0003ffff]")
_PIECE_LENGTHS = (2, 3, 4)
_LONGEST_WORD = 30  # of which the pieces count
_TEXTS_AT_ONCE = 2000

Ints = NDArray[np.int64]


class _Spacing(dict[int, str]):
    """For `str.translate`. A sign is a word by itself, and so is each character of a script without spaces."""

    def __missing__(self, code: int) -> str:
        character = chr(code)
        kind = unicodedata.category(character)
        if character in "'\N{RIGHT SINGLE QUOTATION MARK}" or kind in ("Cf", "Cs"):
            self[code] = ""
        elif kind[0] in "PS" or _WITHOUT_SPACES.match(character):
            self[code] = f" {character} "
        else:  # this keeps the vowel marks of Indic scripts, at which `\w` would cut a word
            self[code] = " " if kind == "Cc" else character
        return self[code]


_SPACING = _Spacing()


class Words(NamedTuple):
    """The words of some texts in order, each as its position among the `distinct` ones, and the row of each."""

    distinct: list[str]
    codes: Ints
    rows: Ints

    @classmethod
    def of(cls, texts: Sequence[str]) -> "Words":
        numbers, lengths, parts = (
            defaultdict[str, int](count().__next__),
            list[int](),
            [np.zeros(0, np.int64)],
        )
        for start in range(0, len(texts), _TEXTS_AT_ONCE):
            codes = list[int]()
            for text in texts[start : start + _TEXTS_AT_ONCE]:
                words = unicodedata.normalize("NFKC", text).casefold().translate(_SPACING).split()
                codes += map(numbers.__getitem__, words)
                lengths.append(len(words))
            parts.append(np.array(codes, dtype=np.int64))
        return cls(list(numbers), np.concatenate(parts), np.arange(len(texts)).repeat(lengths))

    def among(self, vocabulary: dict[str, int]) -> Ints:
        """Give each word's number in a vocabulary, or -1."""
        return np.array([vocabulary.get(word, -1) for word in self.distinct], dtype=np.int64)[self.codes]

    def pairs(self, numbers: Ints, n_words: int) -> tuple[Ints, Ints]:
        """Give the row and the key of each two neighbours that both have `numbers`."""
        is_pair = (self.rows[:-1] == self.rows[1:]) & (numbers[:-1] >= 0) & (numbers[1:] >= 0)
        return self.rows[1:][is_pair], (numbers[:-1] * n_words + numbers[1:])[is_pair]


def pieces_of(word: str) -> Iterator[str]:
    """Give a word's character n-grams. A space marks each end."""
    spaced = f" {word[:_LONGEST_WORD]} "
    return (spaced[at : at + size] for size in _PIECE_LENGTHS for at in range(len(spaced) - size + 1))


def joined(first: str, second: str) -> str:
    return first + " " * (not (_WITHOUT_SPACES.match(first) and _WITHOUT_SPACES.match(second))) + second
