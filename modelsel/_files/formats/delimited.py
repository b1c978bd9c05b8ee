"""Text files: their encoding, their separator and their header."""

import csv
import io
import re
from collections import Counter
from collections.abc import Sequence
from itertools import chain, islice

import numpy as np

from modelsel._data import limits
from modelsel._files.formats.dialect import Dialect
from modelsel._files.formats.header import ROWS_SEARCHED, Header, Wanted, find_header
from modelsel._files.formats.records import Records
from modelsel._files.formats.table import Table
from modelsel._interfaces.errors import InputError

_SEPARATORS = {",": "commas", ";": "semicolons", "\t": "tabs", "|": "bars"}
_NO_SEPARATOR = "\x1f"  # the control character for that purpose, which no one types
_CHARACTERS_SEARCHED = 1_000_000
_CHARACTERS_SNIFFED = 4_000  # the sniffer's time grows with their square
_QUOTED = re.compile(r'"[^"]*"')


def read_delimited(data: bytes, dialect: Dialect, wanted: Wanted, usual_sep: str) -> Table:
    csv.field_size_limit(max(len(data), csv.field_size_limit()))
    data = _as_utf8(data, dialect.encoding)
    stream = io.TextIOWrapper(io.BytesIO(data), encoding="utf-8-sig", newline="")
    list(islice(stream, dialect.skip_rows))
    lines = stream.readlines(_CHARACTERS_SEARCHED)
    top = lines[:ROWS_SEARCHED]

    sep = dialect.sep or _separator(top, wanted, usual_sep)
    top_rows = _split(top, sep)
    header = find_header(top_rows, wanted)
    if not header.n_wanted and any("\0" in name for name in header.names):
        raise _wrong_encoding(dialect.encoding, line=1)
    header.require(wanted)
    n_above = dialect.skip_rows + header.position + 1
    limits.check_cells(_count_rows(data) - n_above, len(header.names))

    width = _row_width(header, top_rows[header.position + 1 :])
    records = Records(sep, width, has_padding=sep == " " or f'{sep} "'.encode() in data)
    cells = records.read(chain(lines, stream), dialect.skip_rows, header.position + 1)
    notes = [*header.notes(dialect.skip_rows), *records.notes()]
    if is_unusual := sep not in (dialect.sep, usual_sep, _NO_SEPARATOR):
        notes.insert(0, f"Read the cells as separated by {_SEPARATORS.get(sep, 'spaces')}.")
    cells = cells.set_axis([*header.names, *[""] * width][:width], axis=1)
    return Table(cells, dialect, notes, None if sep == _NO_SEPARATOR else sep, is_unusual)


def _as_utf8(data: bytes, encoding: str) -> bytes:
    try:
        return data.decode(encoding).encode()
    except UnicodeError as error:
        raise _wrong_encoding(encoding, data.count(b"\n", 0, getattr(error, "start", 0)) + 1) from error
    except LookupError as error:
        raise InputError(
            f"--encoding must name a text encoding, such as cp1252, not {encoding!r}."
        ) from error


def _wrong_encoding(encoding: str, line: int) -> InputError:
    return InputError(
        f"The file is not {encoding} text, as line {line} shows. Save it as UTF-8, or name its encoding, as in "
        "--encoding cp1252 (from Excel on Windows) or --encoding utf-16."
    )


def _separator(lines: Sequence[str], wanted: Wanted, usual: str) -> str:
    """Let the sniffer choose among the separators under which the header names the most wanted columns."""
    if lines and (declared := re.fullmatch(r'"?sep=([,;\t|])"?[,;\t|]*\s*', lines[0], re.IGNORECASE)):
        return declared[1]
    present = [sep for sep in _SEPARATORS if any(sep in line for line in lines)]
    headers = {sep: find_header(_split(lines, sep), wanted) for sep in dict.fromkeys([usual, *present])}
    most = max(header.n_wanted for header in headers.values())
    choices = [sep for sep, header in headers.items() if header.n_wanted == most and len(header.names) > 1]
    if not choices:
        is_spaced = not most and find_header(_split(lines, " "), wanted).n_wanted
        return " " if is_spaced else _NO_SEPARATOR
    try:
        return csv.Sniffer().sniff("".join(lines[-20:])[:_CHARACTERS_SNIFFED], "".join(choices)).delimiter
    except csv.Error:  # rows of unequal length, which are reported when they are read
        return max(choices, key=lambda sep: headers[sep].n_named)


def _split(lines: Sequence[str], sep: str) -> list[list[str]]:
    for line in lines:
        if line.count(sep) >= limits.MOST_COLUMNS and sep != " ":
            limits.check_cells(0, _QUOTED.sub("", line).count(sep) + 1)
    return list(csv.reader(lines, delimiter=sep, skipinitialspace=True))


def _count_rows(data: bytes) -> int:
    """Count rows without parsing, exactly enough to tell whether they are past the limit."""
    end = b"\n" if b"\n" in data else b"\r"
    n_lines = data.count(end) + (not data.endswith(end))
    if n_lines <= limits.MOST_ROWS or b'"' not in data:
        return n_lines
    characters = np.frombuffer(data, np.uint8)
    is_quoted = np.logical_xor.accumulate(characters == ord('"'))
    return n_lines - int(np.count_nonzero(is_quoted[characters == ord(end)]))


def _row_width(header: Header, below: Sequence[Sequence[str]]) -> int:
    """Return the header's width, unless only the header or only the rows end with a spare separator."""
    n_names = len(header.names)
    filled = [row for row in below if any(row)] or [header.names]
    [(usual, _)] = Counter(map(len, filled)).most_common(1)
    spare = [*header.names[usual:], *(cell for row in filled if len(row) == usual for cell in row[n_names:])]
    return n_names if any(map(str.strip, spare)) else usual
