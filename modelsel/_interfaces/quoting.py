"""Notes that quote a table's cells, which the terminal shows and a file that is passed on must not."""

from typing import Self


class Quoting(str):
    """A note that quotes cells, levels or targets. `discreet` says the same without them.

    Text that is built from it is a plain str again, so it must be marked anew.
    """

    discreet: str

    def __new__(cls, text: str, discreet: str = "") -> Self:
        note = super().__new__(cls, text)
        note.discreet = discreet
        return note


def discreet(note: str) -> str:
    """Give a note without the values that it quotes."""
    return note.discreet if isinstance(note, Quoting) else note


def text_of(warning: Warning | str) -> str:
    """Give a warning's text, which stays marked if it quotes values."""
    given = warning.args[0] if isinstance(warning, Warning) and warning.args else warning
    return given if isinstance(given, Quoting) else str(warning)
