"""Codes that look like numbers, such as the postcode 01610, the diagnosis 007.1 and the grade 1-."""

import re
import sys
from collections.abc import Collection

_PADDED = r"0\d+(?:[.,]\d+)?"
_GRADE = r"(?:\d|10)[-+]"
_POWER = r"\d+[eE]\d+"  # programs write an exponent with a sign, or after a point
_LONG = r"\+?\d{11,}"
_VERSION = r"\d+\.[1-9]0"
_ODD = re.compile(rf"\n({_PADDED}|{_GRADE}|{_POWER}|{_LONG}|{_VERSION})(?=\n)")


def proof_of_codes(texts: Collection[str], n_rows: int) -> str | None:
    """Return a cell that is spelt as no amount is, or None. `texts` are the distinct cells of `n_rows` rows."""
    if not (odd := _ODD.findall("\n".join(["", *texts, ""]))):  # far quicker than matching every cell
        return None
    numeric = [text for text in texts if re.match(r"[-+]?\d", text)]

    def cells(form: str, among: str) -> list[str]:
        found = [text for text in odd if re.fullmatch(form, text)]
        return found if found and all(re.fullmatch(among, text) for text in numeric) else []

    is_one_width = len({len(re.split("[.,]", text)[0]) for text in numeric}) == 1
    padded, long = cells(_PADDED, among=r"\d.*"), cells(_LONG, among=r"\+?\d+")
    proofs = [
        *(padded if len(padded) > 1 or is_one_width else ()),  # one 05 among amounts of any size is a slip
        *cells(_GRADE, among=f"{_GRADE}?"),
        *cells(_POWER, among=r"\w+"),
        *(text for text in long if text[0] == "+" or len(text.rstrip("0")) > sys.float_info.dig),
        # Barcodes repeat. So may rounded amounts and times in milliseconds, but those end with 0.
        *(text for text in long if is_one_width and 2 * len(texts) <= n_rows and text[-1] != "0"),
        *(text for text in cells(_VERSION, among=r"\d+(?:\.0|\.[1-9]\d?)?") if text[:-1] in texts),
    ]
    return next(iter(proofs), None)


def are_measured(texts: Collection[str], n_rows: int) -> bool:
    """Whether numbers have fractions and mostly do not repeat. As codes, they could tell a model nothing."""
    return 2 * len(texts) > n_rows and any(re.search(r"\d[.,]\d", text) for text in texts)
