"""Notes that quote a table's cells, which the terminal shows and a file that is passed on must not."""

import re
from typing import Self

_QUOTED = re.compile(r"""(?<!\w)'.*?'(?!\w)|".*?"|\[.*\]|\{.*\}""")


class Quoting(str):
    """A note that quotes cells, levels or targets. `discreet` says the same without them.

    Text that is built from it is a plain str again, so it must be marked anew.
    """

    discreet: str

    def __new__(cls, text: str, discreet: str = "") -> Self:
        note = super().__new__(cls, text)
        note.discreet = discreet
        return note


def maybe_quoting(message: str) -> Quoting:
    """Put another library's message on one line, and take all that it has in quotes or brackets for cells."""
    text = " ".join(message.split())
    return Quoting(text, _QUOTED.sub("…", text))


def discreet(note: str) -> str:
    """Give a note without the values that it quotes."""
    return note.discreet if isinstance(note, Quoting) else note


def text_of(warning: Warning | str) -> str:
    """Give a warning's text, which stays marked if it quotes values."""
    given = warning.args[0] if isinstance(warning, Warning) and warning.args else warning
    return given if isinstance(given, Quoting) else str(warning)
