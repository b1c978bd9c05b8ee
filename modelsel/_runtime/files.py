"""Writing a file whole or not at all."""

import os
import shutil
import uuid
from pathlib import Path

from modelsel._interfaces.errors import InputError


def check_destination(path: Path) -> None:
    """Refuse now what would fail only after a long fit."""
    if os.path.exists(path) and not os.path.isfile(path):
        raise InputError(f"Cannot write {path}: it is not a regular file.")
    if not os.path.isdir(path.parent):
        raise InputError(f"Cannot write {path}: there is no folder {path.parent}.")
    if not os.access(path.parent, os.W_OK):
        raise InputError(f"Cannot write {path}: its folder is read-only.")


def write_whole(path: Path, text: str) -> None:
    check_destination(path)
    target = path.resolve()
    draft = target.with_name(f".modelsel-{uuid.uuid4().hex}")
    try:
        with draft.open("x", encoding="utf-8") as file:
            if target.exists():
                shutil.copymode(target, draft)
            file.write(text)
            file.flush()
            os.fsync(file.fileno())
        draft.replace(target)
    except OSError as error:
        raise InputError(f"Cannot write {path}: {error.strerror or error}.") from error
    finally:
        draft.unlink(missing_ok=True)
