"""What the user said of how a file is written."""

import attrs

from modelsel._interfaces.errors import InputError


def _as_separator(sep: str | None) -> str | None:
    return "\t" if sep in ("tab", r"\t") else sep


@attrs.frozen
class Dialect:
    """None leaves a question to the file itself."""

    sep: str | None = attrs.field(default=None, converter=_as_separator)
    decimal: str | None = None
    thousands: str | None = None
    encoding: str = "utf-8"
    skip_rows: int = 0
    day_first: bool | None = None

    def __attrs_post_init__(self) -> None:
        if self.sep is not None and (len(self.sep) != 1 or self.sep in '"\r\n'):
            raise InputError(f"--sep must be one character or 'tab', not {self.sep!r}.")
        for option, mark in (("--decimal", self.decimal), ("--thousands", self.thousands)):
            if mark is not None and (len(mark) != 1 or mark.isalnum()):
                raise InputError(f"{option} must be one punctuation mark, not {mark!r}.")
        if self.decimal is not None and self.decimal == self.thousands:
            raise InputError("--decimal and --thousands must differ.")

    @property
    def decimal_mark(self) -> str | None:
        """A comma between thousands implies a decimal point, and the reverse."""
        return self.decimal or {",": ".", ".": ","}.get(self.thousands or "")
