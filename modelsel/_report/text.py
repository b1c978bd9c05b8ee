"""Names and numbers as people read them. A name from a user's file stays text, with no control characters."""

import unicodedata


def printable(text: object) -> str:
    return "".join(
        repr(character)[1:-1] if unicodedata.category(character) in ("Cc", "Cf", "Cs") else character
        for character in str(text)
    )


def number(value: float, digits: int) -> str:
    """Round a number and write it as people do: 125,000 and not 1.25e+05."""
    rounded = float(f"{value:.{digits}g}") + 0.0
    return f"{rounded:,.15g}" if 1e-4 <= abs(rounded) < 1e9 else f"{rounded:.{digits}g}"
