"""The JSON file around a saved model. Predicting needs no more of it than is read here."""

import hashlib
import json
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from modelsel._data import limits
from modelsel._design import extended  # noqa: F401  (these three define kinds that a file may name)
from modelsel._design.columns import plugged  # noqa: F401
from modelsel._design.terms import derived  # noqa: F401
from modelsel._interfaces.errors import InputError
from modelsel._prediction.predictor import Predictor
from modelsel._runtime.files import write_whole
from modelsel._saving.arrays import Json
from modelsel._saving.migrations import migrated
from modelsel._saving.records import read_record
from modelsel._saving.values import read_value

FORMAT, VERSION = "modelsel", 5


class Document(NamedTuple):
    """A saved model in the present format, and the parts of it that predict."""

    model: Json
    predictor: Predictor
    classes: NDArray[Any] | None


def write_document(model: Json, path: Path) -> None:
    from importlib import metadata  # predicting can do without

    head = {"format": FORMAT, "version": VERSION, "release": metadata.version("modelsel")}
    checksum = _checksum(json.loads(json.dumps(model), parse_int=float))
    text = json.dumps({**head, "checksum": checksum, "model": model}, allow_nan=False)
    limits.check_saved(len(text))
    write_whole(path, text + "\n")


def read_document(path: Path) -> Document:
    try:
        limits.check_saved(path.stat().st_size)
        document = json.loads(text := path.read_bytes())
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror or error}.") from error
    except (json.JSONDecodeError, UnicodeError, RecursionError) as error:
        raise InputError(
            f"{path} is damaged or is no saved model: it is not valid JSON ({error})."
        ) from error
    if not isinstance(document, dict) or document.get("format") != FORMAT:
        raise InputError(f"{path} is not a saved modelsel model.")
    if isinstance(version := document.get("version"), int) and version > VERSION:
        raise InputError(
            f"{path} is of format version {version}, from a newer modelsel. This one reads up to version "
            f"{VERSION}: upgrade it."
        )
    with naming_damage(path):
        if version not in range(1, VERSION + 1):
            raise ValueError("it was changed after it was saved")
        model = migrated(document["model"], int(document["version"]))
        predictor = read_record(model["predictor"], Predictor)  # first, to name a missing plugin
        if document["checksum"] != _checksum(json.loads(text, parse_int=float)["model"]):
            raise ValueError("it was changed after it was saved")
        if {each.shape for each in predictor.outputs(predictor.design.usual_values())} != {
            (1, predictor.n_outputs)
        }:
            raise ValueError(f"its models do not have {predictor.n_outputs:,} outputs")
        classes = (
            None
            if model["classes"] is None
            else np.array(read_value(model["classes"]), model["classes_type"])
        )
        if classes is not None and classes.shape != (
            max(predictor.loss.mean(np.zeros((1, predictor.n_outputs))).shape[1], 2),
        ):
            raise ValueError("its classes do not match its outputs")
        return Document(model, predictor, classes)


@contextmanager
def naming_damage(path: Path) -> Iterator[None]:
    try:
        yield
    except (
        LookupError,
        TypeError,
        ValueError,
        AttributeError,
        ArithmeticError,
        RecursionError,
        MemoryError,
    ) as error:
        reason = f"it lacks {error}" if isinstance(error, KeyError) else str(error).rstrip(".")
        raise InputError(f"{path} is damaged: {reason}.") from error


def _checksum(values: Json) -> str:
    """Hash the values and not the text, so that a tool may lay the file out anew. All numbers must be floats."""
    return hashlib.sha256(json.dumps(values, sort_keys=True).encode()).hexdigest()
