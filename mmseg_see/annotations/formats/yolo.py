"""YOLO text files: a box, an oriented box, a pose or a polygon per row, in fractions."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path
from typing import Any

from ...utils.blame import blaming
from ..class_lists import ClassList, folders_around, load_yaml, numbered_names
from ..drawing import Drawing
from ..shapes import Shape, as_points, corners

NAME_LISTS = ('classes.txt', 'obj.names', 'darknet.labels', '_darknet.labels')
ROW = re.compile(r'\s*\d+(\.0*)?([\s,]+[-+.\de]+){4}', re.IGNORECASE)


@dataclass(frozen=True)
class Project:
    """What a data set says about its rows, outside the label files."""

    names: dict[int, str]
    pose_numbers: int = 0  # how many follow the box


def holds_rows(text: str) -> bool:
    return ROW.match(text) is not None


def read(text: str, source: str, stem: str, project: Project) -> Drawing:
    shapes = []
    for number, line in enumerate(text.splitlines(), start=1):
        if line.strip():
            with blaming(f'{source}, line {number}'):
                shapes.append(_shape(line.split(), project))
    order = tuple(name for _, name in sorted(project.names.items()))
    return Drawing(source, [], shapes, stem=stem, in_fractions=True, class_order=order)


def settle_oriented_boxes(drawings: Sequence[Drawing]) -> list[Drawing]:
    """Four corners are an oriented box, unless the set has other polygons too."""
    sizes = {len(s.points) for d in drawings for s in d.shapes if s.kind == 'polygon'}
    if sizes != {4}:
        return list(drawings)
    return [replace(d, shapes=[replace(s, kind='box') for s in d.shapes]) for d in drawings]


def _shape(fields: list[str], project: Project) -> Shape:
    numbers = [float(field) for field in fields[1:]]
    if len(numbers) == 4 + project.pose_numbers or _has_visibility_flags(numbers):
        numbers = numbers[:4]  # the rest is key points
    if len(numbers) < 4 or len(numbers) % 2:
        raise ValueError('expected a class, then a box (4 numbers) or a polygon (6 or more)')
    index = int(float(fields[0]))
    label, points = project.names.get(index, str(index)), as_points(numbers)
    if points.max() > 1.5:
        raise ValueError('coordinates must be fractions of the image, not pixels')
    if len(points) > 2:
        return Shape(label, 'polygon', points)
    centre, extent = points
    return Shape(label, 'box', corners(*(centre - extent / 2), *(centre + extent / 2)))


def _has_visibility_flags(numbers: list[float]) -> bool:
    """A pose with x, y and 0, 1 or 2 per key point shows itself, even without data.yaml."""
    flags = set(numbers[6::3])
    return len(numbers) % 3 == 1 and flags <= {0, 1, 2} and (2 in flags or len(numbers) % 2 == 1)


class Projects:
    """Finds the files that YOLO tools keep among the labels' folders, or just above them."""

    def __init__(self, root: Path, given_names: Sequence[str]) -> None:
        self._root, self._given = root, dict(enumerate(given_names))
        self._around = list(folders_around(root))
        self._project_in = cache(_project_in)

    def of(self, label_file: Path) -> Project:
        below = [self._root / folder for folder in label_file.relative_to(self._root).parents][:-1]
        found = [own for folder in below + self._around if (own := self._project_in(folder))]
        names = next((project.names for project in found if project.names), self._given)
        return Project(names, next((p.pose_numbers for p in found if p.pose_numbers), 0))


def _project_in(folder: Path) -> Project | None:
    lists = [folder / name for name in NAME_LISTS if (folder / name).is_file()]
    names = dict(enumerate(ClassList.read(lists[0]).names)) if lists else {}
    # The YAML file may have any name.
    for path in sorted(folder.glob('*.y*ml'), key=lambda path: (path.stem != 'data', path.name)):
        with blaming(path):
            if settings := _settings(path):
                pose = settings.get('kpt_shape')
                points, numbers = pose if isinstance(pose, list) else (0, 0)
                names = numbered_names(settings['names']) if 'names' in settings else names
                return Project(names, int(points) * int(numbers))
    return Project(names) if names else None


def _settings(path: Path) -> dict[str, Any] | None:
    """None for a YAML file about something else."""
    if path.name.startswith('.') or not path.is_file():
        return None
    content = path.read_bytes()
    if not re.search(
        rb"""(^|[{,]|\xbf)\s*["']?(names|kpt_shape)["']?\s*:""", content, re.MULTILINE
    ):
        return None
    settings = load_yaml(content)
    return settings if {'names', 'kpt_shape'} & set(settings) else None
