"""Class names: when two are the same, and which index each gets."""

import re
import unicodedata
from collections.abc import Iterable, Sequence
from functools import lru_cache

from ..utils.errors import InputError, abridge
from .record import ONE_CLASS, UNLABELLED

UNNAMED = ''  # the label of an object whose file gives it no class
GENERIC_NAMES = (UNNAMED, 'foreground', 'fg')
BACKGROUND_NAMES = ('background', 'backgrounds', 'bg', 'back', 'negative', 'neg')
CONTROL = re.compile(r'[\x00-\x1f\x7f-\x9f\ud800-\udfff]')
MOST_CLASSES = UNLABELLED - 1


def tidy_name(label: str) -> str:
    """On one line, and fit to be written to any file."""
    printable = CONTROL.sub(' ', unicodedata.normalize('NFC', label))
    return ' '.join(printable.split())


@lru_cache(maxsize=4096)
def plain_name(label: str) -> str:
    """Equal for names that differ only in case or spacing."""
    spaced = tidy_name(label.replace('_', ' ')).casefold()
    return re.sub(r'(?<!\d) | (?!\d)', '', spaced)  # "1 12" is not "11 2"


def is_background(label: str) -> bool:
    name = plain_name(label).strip('-')
    return name in BACKGROUND_NAMES or name.startswith('background')


def natural_order(label: str) -> list[str | int]:
    """Sorts 'type 2' before 'type 10'."""
    pieces = re.split(r'([0-9]{1,18})', plain_name(label))
    return [int(piece) if odd % 2 else piece for odd, piece in enumerate(pieces)]


def number_classes(first: Sequence[str], labels: Iterable[str]) -> tuple[str, ...]:
    """The class names: ``first`` as they are, then the other object ``labels`` in their order."""
    classes = list(first or ONE_CLASS[:1])
    known = set(map(plain_name, classes))
    has_unnamed = False
    for label in labels:
        if plain_name(label) in known:
            continue
        if plain_name(label) in GENERIC_NAMES:
            has_unnamed = True
        else:
            known.add(plain_name(label))
            classes.append(tidy_name(label))
    # An unnamed object is of the only class, if there is just one.
    if len(classes) == 1 or (has_unnamed and len(classes) > 2 and ONE_CLASS[1] not in known):
        classes.append(ONE_CLASS[1])
    if len(classes) - 1 > MOST_CLASSES:
        raise InputError(
            f'{len(classes) - 1} classes ({abridge(classes[1:])}) are past the limit of '
            f'{MOST_CLASSES}. Choose some with --foreground, or use --merge-classes.'
        )
    return tuple(classes)


@lru_cache(maxsize=4096)
def index_of(label: str, classes: tuple[str, ...]) -> int:
    """The index of an object's class."""
    names, name = list(map(plain_name, classes)), plain_name(label)
    if name in names:
        return names.index(name)
    if len(classes) == 2:
        return 1
    if name in GENERIC_NAMES and ONE_CLASS[1] in names:
        return names.index(ONE_CLASS[1])
    raise ValueError(f'the class {label!r} is not one of {abridge(classes, 30)}')
