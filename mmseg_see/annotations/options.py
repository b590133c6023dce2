"""What annotation files do not say about themselves."""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

from ..utils.errors import InputError, require_choice
from .class_lists import ClassList
from .names import UNNAMED, index_of, is_background, plain_name
from .record import BACKGROUND, UNLABELLED


@dataclass(frozen=True)
class ReadOptions:
    """How to read annotations.

    Args:
        pixels: Whether pixel annotations are 'scribbles' or full 'masks'. By default
            image files are scribbles, and a tool's brush regions are masks. 'labels' are
            MMSeg's label maps: each value is a class index as it is, and 255 is unknown.
        foreground: The classes that are objects; all others are then background.
        background: Classes that are background, beside those named so.
        colors: Of painted strokes, the object's and then the background's, as CSS
            names or ``#rrggbb``.
        prefix: What an annotation file's name has before its image's.
        suffix: What it has after it, before the extension.
        classes: The names that the values of index PNGs stand for, with or without the
            background's, or the path of a list of them. They also order named shapes.
        merge_classes: Make all objects one class.
        empty: Whether an image listed without shapes has 'no-object' or is 'unlabelled'.
            By default it has no object, unless most images are such.
    """

    pixels: str | None = None
    foreground: Sequence[str] = ()
    background: Sequence[str] = ()
    colors: Sequence[str] = ()
    prefix: str = ''
    suffix: str = ''
    classes: Sequence[str] = ()
    merge_classes: bool = False
    empty: str | None = None

    def __post_init__(self) -> None:
        require_choice('pixels', self.pixels, (None, 'scribbles', 'masks', 'labels'))
        require_choice('empty', self.empty, (None, 'no-object', 'unlabelled'))
        for name in ('foreground', 'background', 'colors', 'classes'):
            value = getattr(self, name)
            names = [value] if isinstance(value, str | int | os.PathLike) else value or ()
            object.__setattr__(self, name, tuple(map(str, names)))
        if len(self.colors) not in (0, 2):
            raise InputError("colors takes two: the object's, then the background's.")

    @cached_property
    def class_list(self) -> ClassList:
        """``classes`` by value, the background first."""
        given = ClassList.given(self.classes)
        return given if self.pixels == 'labels' else given.from_background()

    def role_of(self, label: str) -> str:
        """'object', 'background' or 'ignored'."""
        name = plain_name(label)
        if label == UNNAMED or name in map(plain_name, self.foreground):
            return 'object'
        if name == 'ignore':
            return 'ignored'
        named_so = is_background(label) or name in map(plain_name, self.background)
        return 'background' if self.foreground or named_so else 'object'

    def category_of(self, label: str, classes: tuple[str, ...]) -> int:
        """A label's value in a label map."""
        role = self.role_of(label)
        if role != 'object':
            return BACKGROUND if role == 'background' else UNLABELLED
        return 1 if self.merge_classes else index_of(label, classes)

    def demotes(self, label: str) -> bool:
        """Whether a class of things is background only because the options say so."""
        return self.role_of(label) == 'background' and not is_background(label)
