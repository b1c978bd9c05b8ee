"""A target's classes, which keep the file's spelling."""

import re
from collections import Counter

import numpy as np
import pandas as pd

from modelsel._files.spelling.numbers import DASHES, MISSING, is_number
from modelsel._files.spelling.words import outline
from modelsel._interfaces.errors import InputError, counted, listed
from modelsel._interfaces.quoting import Quoting

FEWEST_OF_A_CLASS = 3  # one to test on, one to validate on and one to train on

_WHOLE = re.compile(r"(0|-?[1-9]\d{0,14})(?:[.,]0)?")
_YES_OR_NO = re.compile(r"yes|no|y|n|true|false|t|f|ja|nein|oui|non|s[ií]", re.IGNORECASE)
_MAY_BE_MISSING = MISSING | {*DASHES, "none", "missing"}
_LIKE_NA = re.compile(r"[A-Z][A-Za-z]|EMEA|APAC|LATAM")  # beside these, NA may be North America and Na sodium


def as_classes(texts: pd.Series, is_declared: bool) -> tuple[pd.Series, list[str]]:
    """Return the labels, with None in the rows that have none, and notes on them."""
    labels = texts.map(str, na_action="ignore").astype(object)
    counts = Counter(labels.dropna())
    gaps, notes = _missing(list(counts), is_declared, texts.name)
    counts = Counter({label: count for label, count in counts.items() if label not in gaps})
    keep_case = is_declared or len({label.casefold() for label in counts}) == 1  # or one class would be left
    usual: dict[str, str] = {}
    spelling = {
        label: usual.setdefault(_whole(label) or (label if keep_case else label.casefold()), label)
        for label, _ in counts.most_common()
    }
    merged = [f"{label!r} into {other!r}" for label, other in spelling.items() if label != other]
    said = f"Merged classes of {texts.name!r}"
    notes += [Quoting(f"{said}: {listed(merged)}.", f"{said}.")] if merged else []
    labels = labels.map(spelling).astype(object)
    for rare, common in _near_misses(Counter(labels.dropna())):
        rows = labels.index[labels == rare]
        fate = "It is a class of its own"
        if len(rows) < FEWEST_OF_A_CLASS:  # too few for a class, and not surely the other
            labels, fate = labels.drop(rows).reindex(labels.index), "It counts as missing"
        notes.append(
            Quoting(
                f"Warning: {rare!r} in row {rows[0]} of {texts.name!r} looks like {common!r}. {fate}; if they are "
                "the same, correct its spelling.",
                f"Warning: A class of {texts.name!r} looks like another. {fate}.",
            )
        )
    return labels, notes


def _missing(labels: list[str], is_declared: bool, name: str) -> tuple[list[str], list[str]]:
    """Return the labels that stand for no class, and notes on what that assumes."""
    suspects = [label for label in labels if label.casefold() in _MAY_BE_MISSING]
    others = [label for label in labels if label not in suspects]
    is_yes_or_no = len(others) > 1 and all(map(_YES_OR_NO.fullmatch, others))
    if is_yes_or_no or all(map(is_number, others)):
        return [label for label in suspects if is_yes_or_no or label.casefold() in MISSING], []
    if is_declared:
        return [], []
    codes = [label for label in others if _LIKE_NA.fullmatch(label)]
    gaps = [
        label
        for label in suspects
        if label.casefold() in MISSING
        and not (len(label) == 2 and any(c.isupper() == label.isupper() for c in codes))
    ]
    notes: list[str] = [
        Quoting(
            f"Took {label!r} in {name!r} for missing. If it is a class, pass --category {name!r}.",
            f"Took a word in {name!r} for missing.",
        )
        for label in gaps
    ]
    kept = [label for label in suspects if label not in gaps]
    return gaps, notes + [
        Quoting(
            f"Took {label!r} in {name!r} for a class. If it is none, empty its cells.",
            f"Took a word in {name!r} for a class, although it may stand for none.",
        )
        for label in kept
    ]


def checked_classes(labels: pd.Series, advice: str) -> pd.Series:
    """Refuse too few classes or rows, and return the labels, as integers if all are written so."""
    counts = labels.value_counts()
    if len(counts) < 2:
        raise InputError(f"The target {labels.name!r} has only one class, {counts.index[0]!r}.")
    if counts.min() < FEWEST_OF_A_CLASS:
        raise InputError(
            f"Class {counts.idxmin()!r} of {labels.name!r} has only {counted(counts.min(), 'row')}, the first in row "
            f"{(labels == counts.idxmin()).idxmax()}, and each class needs {FEWEST_OF_A_CLASS}. Correct its "
            f"spelling, merge it with another class or delete its rows.{advice}"
        )
    if all(map(_whole, counts.index)):
        return labels.map({label: int(_whole(label)) for label in counts.index}).astype(np.int64)
    return labels


def class_key(label: str) -> str:
    """Return what a label has in common with its spelling in another file."""
    return _whole(label) or label


def _whole(label: str) -> str:
    """Return the digits of a whole number, or else "". A column with an empty cell often has 1.0 for 1."""
    return match[1] if (match := _WHOLE.fullmatch(label)) else ""


def _near_misses(counts: Counter[str]) -> list[tuple[str, str]]:
    """Pair each label with any commoner one that differs only in punctuation, accents or the zeros of a number."""
    usual: dict[object, str] = {}
    pairs = [(label, usual.setdefault(_outline(label), label)) for label, _ in counts.most_common()]
    return [(label, other) for label, other in pairs if label != other]


def _outline(label: str) -> object:
    if re.fullmatch(r"[-+]?\d+(?:[.,]\d*)?", label):
        return float(label.replace(",", "."))
    return outline(label)
