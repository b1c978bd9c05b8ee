"""The bytes of a file, an archive or standard input."""

import sys
from pathlib import Path

from pandas.io.common import get_handle

from modelsel._data import limits
from modelsel._interfaces.errors import InputError


def read_bytes(source: str) -> bytes:
    """Unpack by the file's suffix, and stop at the limit however much more there is."""
    stream = sys.stdin.buffer if source == "-" else Path(source).absolute()  # so that it is never a URL
    try:
        with get_handle(stream, "rb", compression="infer", is_text=False) as opened:
            data: bytes = opened.handle.read(limits.MOST_BYTES + 1)
    except ImportError as error:
        raise InputError(
            f"Cannot read {source}: unpack it first, or install the package 'zstandard'."
        ) from error
    except Exception as error:  # each kind of archive has exceptions of its own
        reason = getattr(error, "strerror", None) or f"it cannot be unpacked ({str(error).rstrip('.')})"
        raise InputError(f"Cannot read {source}: {reason}.") from error
    limits.check_file(len(data))
    return data
