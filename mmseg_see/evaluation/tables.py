"""Results as a text, Markdown or LaTeX table."""

import re
from collections.abc import Mapping

from ..utils.errors import require_choice
from .scores import KEYS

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


def format_table(rows: Mapping[str, Mapping[str, float]], style: str = 'markdown') -> str:
    require_choice('style', style, STYLES)
    escape = _latex_text if style == 'latex' else _markdown_text
    cells = [['', *KEYS]] + [
        [escape(' '.join(name.split())), *(f'{row[key]:.4f}' for key in KEYS)]
        for name, row in rows.items()
    ]
    widths = [max(3, *map(len, column)) for column in zip(*cells, strict=True)]
    head, *body = ([c.ljust(w) for c, w in zip(row, widths, strict=True)] for row in cells)
    if style == 'markdown':
        rule = ['-' * width for width in widths]
        return '\n'.join(f'| {" | ".join(row)} |' for row in (head, rule, *body))
    first, *rest = (' & '.join(row) + r' \\' for row in (head, *body))
    begin = rf'\begin{{tabular}}{{l{"c" * len(KEYS)}}}'
    return '\n'.join([begin, r'\hline', first, r'\hline', *rest, r'\hline', r'\end{tabular}'])


def _markdown_text(text: str) -> str:
    return re.sub(r'[\\`*\[\]<>|&~$]|(?<![^\W_])_|_(?![^\W_])', r'\\\g<0>', text)


def _latex_text(text: str) -> str:
    return re.sub(r'[\\~^<>|\[*&%$#_{}]', lambda m: LATEX_WORDS.get(m[0], '\\' + m[0]), text)
