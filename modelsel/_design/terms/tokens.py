"""The words and signs of the text of `terms`, and errors that point at one of them."""

import re
from typing import NamedTuple, NoReturn

from modelsel._design.terms.written import NAME
from modelsel._interfaces.errors import InputError

_SHOWN_AROUND = 40  # characters on each side of a mistake
_TOKEN = re.compile(
    rf"`(?P<quoted>(?:[^`]|``)+)`|(?P<number>(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?(?![\w.]))|(?P<name>{NAME})|(?P<sign>\S)"
)
_HINTS = {
    "~": "Give only the right side of a formula, since the target is passed by itself. Several predictors take a dict.",
    "|": "Put random effects in brackets of their own, as in (1 | shop). A series is ar1(t, by=shop).",
    "-": "Terms cannot be taken away, and there is always an intercept.",
    "(": "A function takes only a column. Compute anything more in the table.",
    "*": "Write a power as x^2, and compute other products in the table.",
    "`": "This backtick is not closed.",
}


class Token(NamedTuple):
    kind: str
    text: str
    start: int
    end: int

    @property
    def is_column(self) -> bool:
        return self.kind in ("name", "quoted")

    @property
    def name(self) -> str:
        return self.text.replace("``", "`")


class Tokens:
    """A text that is read from left to right."""

    def __init__(self, text: str) -> None:
        self._text, self._position = text, 0
        found = _TOKEN.finditer(text)
        self.all = [Token(str(each.lastgroup), each[str(each.lastgroup)], *each.span()) for each in found]
        self.all.append(Token("end", "", len(text), len(text)))

    @property
    def next(self) -> Token:
        return self.all[self._position]

    def is_before(self, sign: str) -> bool:
        """Tell whether this sign follows the next token."""
        return self.next.kind != "end" and self.all[self._position + 1][:2] == ("sign", sign)

    def take(self) -> Token:
        self._position += 1
        return self.all[self._position - 1]

    def accept(self, text: str, kind: str = "sign") -> bool:
        return self.next[:2] == (kind, text) and bool(self.take())

    def expect(self, sign: str, expectation: str) -> None:
        if not self.accept(sign):
            self.unexpected(expectation)

    def since(self, first: Token) -> str:
        return self._text[first.start : self.all[self._position - 1].end]

    def unexpected(self, expectation: str) -> NoReturn:
        token = self.next
        self.fail(_HINTS.get(token.text, expectation) if token.kind == "sign" else expectation, token)

    def fail(self, reason: str, token: Token) -> NoReturn:
        start = max(token.start - _SHOWN_AROUND, 0)
        shown = re.sub(r"\s", " ", self._text[start : token.start + _SHOWN_AROUND])
        raise InputError(
            f"terms cannot be read at character {token.start + 1}. {reason}\n"
            f"  {shown}\n  {' ' * (token.start - start)}^"
        )
