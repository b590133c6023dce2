"""CSV files that spreadsheets open correctly."""

import csv
import io
from collections.abc import Iterable, Sequence
from pathlib import Path

from .files import to_bytes, write_atomically

FORMULA_STARTS = ('=', '+', '-', '@', '\t', '\r')


def write_csv(path: Path, header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    write_atomically(path, encode_csv(header, rows))


def encode_csv(header: Sequence[str], rows: Iterable[Sequence[object]]) -> bytes:
    text = io.StringIO()
    csv.writer(text).writerows([_cell(value) for value in row] for row in (header, *rows))
    # Bytes of a file name that are not UTF-8 are spelled out.
    readable = to_bytes(text.getvalue()).decode(errors='backslashreplace')
    return readable.encode('utf-8-sig')  # Excel needs the mark


def _cell(value: object) -> object:
    if isinstance(value, str) and value.lstrip(' ').startswith(FORMULA_STARTS):
        return f"'{value}"
    return round(value, 6) if isinstance(value, float) else value
