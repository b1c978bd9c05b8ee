"""Labels that differ only by a slip of the hand."""

import re
import unicodedata


def outline(label: str) -> str:
    """Remove case, spaces, punctuation and accents. The sign of A- stays."""
    plain = unicodedata.normalize("NFKD", label).casefold()
    return re.sub(r"[\s_'\"\u2019!?\u0300-\u036f]|[.,;:](?!\d)|(?<=[^\W\d])-(?=\w)", "", plain) or label


def near_misses(labels: list[str]) -> list[str]:
    """Name the pairs that look alike. Among codes with digits, such as 1.10 and 11.0, the punctuation is meant."""
    first: dict[str, str] = {}
    pairs = []
    for label in labels:
        if not re.search(r"\d", label) and (earlier := first.setdefault(outline(label), label)) != label:
            pairs.append(f"{earlier!r} and {label!r}")
    return pairs
