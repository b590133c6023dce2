"""Results as a text, Markdown or LaTeX table."""

import re
from collections.abc import Mapping, Sequence

from ..utils.errors import require_choice
from .class_scores import CLASS_KEYS
from .scores import KEYS, REPORTED

Rows = Mapping[str, Mapping[str, float]]

STYLES = ('markdown', 'latex')
LATEX_WORDS = {
    '\\': r'\textbackslash{}',
    '~': r'\textasciitilde{}',
    '^': r'\textasciicircum{}',
    '<': r'\textless{}',
    '>': r'\textgreater{}',
    '|': r'\textbar{}',
    '[': '{[}',  # would be read as an argument of the line break before it
    '*': '{*}',
}


def format_table(rows: Rows, style: str = 'markdown') -> str:
    """The measures of any object; below them those by class and size, and notes on empty masks."""
    require_choice('style', style, STYLES)
    keys = [key for key in REPORTED if any(key in row for row in rows.values())]
    parts = [_table(rows, keys, style)]
    if by_class := _rows_by_class(rows):
        parts.append(_table(by_class, CLASS_KEYS, style))
    sizes = {key for row in rows.values() for key in row if key.startswith('found/')}
    if len(sizes) > 1:
        parts.append(_table(_rows_by_size(rows), ('found', 'objects'), style))
    parts += [_note(name, row, style) for name, row in rows.items() if 'emptyMasks' in row]
    return '\n\n'.join(parts)


def _rows_by_class(rows: Rows) -> Rows:
    by_class = {}
    for name, row in rows.items():
        start = f'{name}: ' if len(rows) > 1 else ''
        for own in (key.removeprefix('IoU/') for key in row if key.startswith('IoU/')):
            by_class[start + own] = {key: row[f'{key}/{own}'] for key in CLASS_KEYS}
        if 'mIoU' in row:
            by_class[f'{start}mean of classes'] = {key: row[f'm{key}'] for key in CLASS_KEYS}
    return by_class


def _rows_by_size(rows: Rows) -> Rows:
    by_size = {}
    for name, row in rows.items():
        start = f'{name}: ' if len(rows) > 1 else ''
        for size in (key.removeprefix('found/') for key in row if key.startswith('found/')):
            own = {key: row[f'{key}/{size}'] for key in ('found', 'objects')}
            by_size[f'{start}{size} pixels long'] = own
    return by_size


def _note(name: str, row: Mapping[str, float], style: str) -> str:
    start = ('% ' if style == 'latex' else '') + (f'{_escaped(name, style)}: ' if name else '')
    apart = f', and are left out of MAE to {KEYS[-1]}' if KEYS[-1] in row else ''
    return (
        f'{start}{row["emptyMasks"]:.0f} of {row["images"]:.0f} masks have no object{apart}. '
        'falseAlarms is the share of them in which an object is predicted.'
    )


def _escaped(name: str, style: str) -> str:
    return (_latex_text if style == 'latex' else _markdown_text)(' '.join(name.split()))


def _number(key: str, value: float) -> str:
    return f'{value:.0f}' if key == 'objects' else f'{value:.4f}'


def _table(rows: Rows, keys: Sequence[str], style: str) -> str:
    cells = [['', *keys]] + [
        [_escaped(name, style), *(_number(key, row[key]) if key in row else '' for key in keys)]
        for name, row in rows.items()
    ]
    widths = [max(3, *map(len, column)) for column in zip(*cells, strict=True)]
    head, *body = ([c.ljust(w) for c, w in zip(row, widths, strict=True)] for row in cells)
    if style == 'markdown':
        rule = ['-' * width for width in widths]
        return '\n'.join(f'| {" | ".join(row)} |' for row in (head, rule, *body))
    first, *rest = (' & '.join(row) + r' \\' for row in (head, *body))
    begin = rf'\begin{{tabular}}{{l{"c" * len(keys)}}}'
    return '\n'.join([begin, r'\hline', first, r'\hline', *rest, r'\hline', r'\end{tabular}'])


def _markdown_text(text: str) -> str:
    return re.sub(r'[\\`*\[\]<>|&~$]|(?<![^\W_])_|_(?![^\W_])', r'\\\g<0>', text)


def _latex_text(text: str) -> str:
    return re.sub(r'[\\~^<>|\[*&%$#_{}]', lambda m: LATEX_WORDS.get(m[0], '\\' + m[0]), text)
