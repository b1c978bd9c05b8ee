"""The exceptions that modelsel raises on purpose."""

import difflib
import inspect
import traceback
import warnings
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from itertools import takewhile


class ModelselError(Exception):
    """The base class of every error that modelsel raises on purpose."""


class InputError(ModelselError, ValueError):
    """An argument or a table cannot be used. The message names it and says why."""


class PluginError(ModelselError):
    """A plugin is missing, ambiguous or broken."""


@contextmanager
def as_input_error() -> Iterator[None]:
    """Turn another library's complaint about an argument into ours."""
    try:
        yield
    except InputError:
        raise
    except ValueError as error:
        raise InputError(str(error)) from error


def suggestion(word: str, choices: Iterable[str]) -> str:
    """The end of a message about an unknown `word`: the nearest choice, then some of the rest."""
    known = list(choices)
    if not known:
        return "There is none to choose from."
    folded = {choice.strip().casefold(): choice for choice in known}
    wanted = word.strip().casefold()
    nearest = difflib.get_close_matches(wanted, folded, n=1) or [name for name in folded if wanted in name]
    listing = ", ".join(map(repr, known[:20])) + (", ..." if len(known) > 20 else "")
    return (f"Did you mean {folded[nearest[0]]!r}? " if nearest else "") + f"Choose from {listing}."


def warn(text: str) -> None:
    """Issue a `UserWarning` that points at the caller's own line, however deep in the package it arises."""
    modules = (
        frame.f_globals.get("__name__", "") for frame, _ in traceback.walk_stack(inspect.currentframe())
    )
    inside = takewhile(lambda name: name.startswith("modelsel."), modules)
    warnings.warn(text, stacklevel=len(list(inside)) + 1)


def counted(count: int, thing: str) -> str:
    return f"{count:,} {thing}{'' if count == 1 else 's'}"


def listed(items: list[str], most: int = 5) -> str:
    """Join the first few items, and say how many more there are."""
    more = len(items) - most
    return ", ".join(items[:most]) + (f" and {more} more" if more > 0 else "")
