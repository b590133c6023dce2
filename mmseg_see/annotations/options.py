"""What annotation files do not say about themselves."""

from collections.abc import Sequence
from dataclasses import dataclass

from ..utils.errors import InputError, require_choice

BACKGROUND_NAMES = ('background', 'backgrounds', 'bg', 'back', 'negative', 'neg')


@dataclass(frozen=True)
class ReadOptions:
    """How to read annotations.

    Args:
        pixels: Whether pixel annotations are 'scribbles' or full 'masks'. By default
            image files are scribbles, and a tool's brush regions are masks.
        foreground: The classes that are objects; all others are then background.
        background: Classes that are background, beside those named so.
        colors: Of painted strokes, the object's and then the background's, as CSS
            names or ``#rrggbb``.
        prefix: What an annotation file's name has before its image's.
        suffix: What it has after it, before the extension.
    """

    pixels: str | None = None
    foreground: Sequence[str] = ()
    background: Sequence[str] = ()
    colors: Sequence[str] = ()
    prefix: str = ''
    suffix: str = ''

    def __post_init__(self) -> None:
        require_choice('pixels', self.pixels, (None, 'scribbles', 'masks'))
        for name in ('foreground', 'background', 'colors'):
            value = getattr(self, name)
            names = [value] if isinstance(value, str | int) else value
            object.__setattr__(self, name, tuple(map(str, names)))
        if len(self.colors) not in (0, 2):
            raise InputError("colors takes two: the object's, then the background's.")

    def role_of(self, label: str) -> str:
        """'object', 'background' or 'ignored'."""
        name = plain_name(label)
        if name in map(plain_name, self.foreground):
            return 'object'
        if name == 'ignore':
            return 'ignored'
        background = (*BACKGROUND_NAMES, *map(plain_name, self.background))
        named_so = name in background or name.startswith('background')
        return 'background' if self.foreground or named_so else 'object'


def plain_name(label: str) -> str:
    return label.casefold().strip('_- ')
