"""Files that list class names: classes.txt, label maps and YOLO's data.yaml."""

import os
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import yaml

from ..utils.blame import blaming
from ..utils.files import PathLike
from ..utils.masks import Color
from .names import is_background, plain_name, tidy_name
from .record import ONE_CLASS

LIST_NAMES = ('classes.txt', 'labelmap.txt', 'class_names.txt')
LIST_SUFFIXES = ('.txt', '.names', '.yaml', '.yml')
LABEL_MAP_ROW = re.compile(r'(.*?):\s*(\d+),\s*(\d+),\s*(\d+)\s*(:.*)?')  # name:r,g,b:parts:actions


@dataclass(frozen=True)
class ClassList:
    """What the values of a label map stand for. It is false if it has no names."""

    names: tuple[str, ...] = ()
    colors: tuple[Color, ...] = ()

    def __bool__(self) -> bool:
        return bool(self.names)

    @classmethod
    def given(cls, classes: Sequence[str] | PathLike | None) -> 'ClassList':
        """From names, or from the path of one list."""
        classes = [str(classes)] if isinstance(classes, str | os.PathLike) else classes or ()
        if len(classes) == 1 and classes[0].lower().endswith(LIST_SUFFIXES):
            return cls.read(Path(classes[0]))
        return cls(tuple(map(tidy_name, classes)))

    @classmethod
    def near(cls, folder: Path) -> 'ClassList':
        """The list in a folder or just above it, if there is one."""
        if folder.resolve().name == 'SegmentationObject':  # VOC's numbers of objects
            return cls()
        paths = (parent / name for parent in folders_around(folder) for name in LIST_NAMES)
        return next((cls.read(path) for path in paths if path.is_file()), cls())

    @classmethod
    def read(cls, path: Path) -> 'ClassList':
        with blaming(path):
            text = path.read_text(encoding='utf-8-sig')
            if path.suffix.lower() in ('.yaml', '.yml'):
                names = numbered_names(load_yaml(text)['names'])
                return cls(tuple(names[index] for index in sorted(names)))
            lines = [tidy_name(line) for line in text.split('\n')]
            lines = [line for line in lines if line and not line.startswith('# ')]
            rows = [row for line in lines if (row := LABEL_MAP_ROW.fullmatch(line))]
            if len(rows) < len(lines):
                return cls(tuple(lines))
            colors = tuple((int(row[2]), int(row[3]), int(row[4])) for row in rows)
            return cls(tuple(row[1] for row in rows), colors)

    def from_background(self) -> 'ClassList':
        """Such that a name's position is its value, with the background at 0."""
        # LabelMe's lists begin with __ignore__, which has no value.
        start = int([plain_name(name) for name in self.names[:1]] == ['ignore'])
        names, colors = self.names[start:], self.colors[start:]
        if not names or is_background(names[0]) or colors[:1] == ((0, 0, 0),):
            return ClassList(names, colors)
        return ClassList((ONE_CLASS[0], *names), ((0, 0, 0), *colors) if colors else ())


def folders_around(folder: Path) -> Iterator[Path]:
    """Nearest first; two levels up is the root of ``train/masks``."""
    folder = folder.resolve()
    yield from (folder, *folder.parents[:2])


def load_yaml(content: str | bytes) -> Any:
    """Every value stays text, so that a class named "no" does not become False."""
    return yaml.load(content, yaml.BaseLoader)


def numbered_names(names: Any) -> dict[int, str]:
    """From the ``names`` of a data.yaml, which are a list or a mapping."""
    pairs = list(names.items() if isinstance(names, dict) else enumerate(names))
    # Printing nested YAML aliases can take forever.
    if isinstance(names, str) or any(isinstance(name, list | dict) for _, name in pairs):
        raise ValueError('names must list the classes as text')
    return {int(index): tidy_name(str(name)) for index, name in pairs}
