"""What a folder of results remembers of each image."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import PurePath
from typing import Any

from ..annotations.formats.runs import region_from_json, region_to_json
from ..segmentation import Instance, Segmentation
from ..utils.files import local_name, portable_name

FILE_NAMES = ('name', 'image', 'edited_file')  # among the fields of a record


@dataclass(frozen=True)
class Row:
    """One image's line in ``scores.csv`` and the report."""

    name: str
    annotation: str
    accepted: bool
    reason: str
    trust: float
    area: float  # the objects' share of the image
    click_x: int | None = None  # where one more click would help most, in pixels
    click_y: int | None = None


@dataclass(frozen=True)
class Record:
    """All but the objects, which stay on disk until they are asked for."""

    name: str  # the image's path below its folder, without the suffix
    size: tuple[int, int]
    image: str = ''  # where the image was, and
    digest: str = ''  # its content; both are unknown in a folder of format version 1
    classes: Sequence[str] = ()  # those that its objects have
    made_from: str = ''  # changes with anything that would change the result
    row: Row | None = None  # of a label
    edited_file: str | None = None  # the mask or class map that a person changed

    @property
    def file_name(self) -> str:
        """The image's path below its folder. ``name`` may spell its accents another way."""
        parts = PurePath(self.image).parts[-1 - self.name.count('/') :]
        return portable_name('/'.join(parts) or f'{self.name}.jpg')

    @classmethod
    def from_json(cls, stored: dict[str, Any]) -> 'Record':
        files: dict[str, Any] = {key: stored[key] and local_name(stored[key]) for key in FILE_NAMES}
        row = stored['row'] and replace(Row(**stored['row']), name=files['name'])
        return replace(cls(**stored | files), row=row, size=tuple(stored['size']))


def objects_to_json(segmentation: Segmentation) -> list[dict[str, Any]]:
    """Classes go by name, since a later call may number them differently."""
    return [
        {
            'class': segmentation.class_names[item.category],
            'confidence': item.confidence,
            **region_to_json(item.region),
        }
        for item in segmentation.objects
    ]


def objects_from_json(stored: list[dict[str, Any]], class_names: Sequence[str]) -> list[Instance]:
    objects = []
    for item in stored:
        # Under --merge-classes the name is not listed, and there is only one class.
        category = class_names.index(item['class']) if item['class'] in class_names[1:] else 1
        objects.append(Instance(category, region_from_json(item), item['confidence']))
    return objects
