"""YOLO text files: a box or a polygon per row, in fractions of the image."""

from pathlib import Path

import yaml

from ..drawing import Drawing, Shape, as_points, blaming, corners

NAME_LISTS = ('classes.txt', 'obj.names', 'data.yaml', 'dataset.yaml')


def read(text: str, source: str, stem: str, names: dict[int, str]) -> Drawing:
    shapes = []
    for number, line in enumerate(text.splitlines(), start=1):
        if line.strip():
            with blaming(f'{source}, line {number}'):
                shapes.append(_shape(line.split(), names))
    return Drawing(source, [], shapes, stem=stem, in_fractions=True)


def _shape(fields: list[str], names: dict[int, str]) -> Shape:
    if len(fields) < 5 or len(fields) % 2 == 0:
        raise ValueError('expected a class, then a box (4 numbers) or a polygon (6 or more)')
    index = int(float(fields[0]))
    label, points = names.get(index, str(index)), as_points(fields[1:])
    if points.max() > 1.5:
        raise ValueError('coordinates must be fractions of the image, not pixels')
    if len(points) > 2:
        return Shape(label, 'polygon', points)
    centre, extent = points
    return Shape(label, 'box', corners(*(centre - extent / 2), *(centre + extent / 2)))


def class_names(folder: Path) -> dict[int, str]:
    """From the list that YOLO tools keep in the labels' folder or just above it."""
    folder = folder.resolve()
    for path in (p / name for p in (folder, *folder.parents[:2]) for name in NAME_LISTS):
        if path.is_file():
            with blaming(path):
                text = path.read_text(encoding='utf-8-sig')
                if path.suffix == '.yaml':
                    names = yaml.safe_load(text)['names']
                else:
                    names = [line.strip() for line in text.splitlines() if line.strip()]
                pairs = names.items() if isinstance(names, dict) else enumerate(names)
                return {int(index): _plain(name) for index, name in pairs}
    return {}


def _plain(name: object) -> str:
    if isinstance(name, list | dict):  # printing nested YAML aliases can take forever
        raise ValueError('class names must be text')
    return str(name)
