"""Annotations that are image files: scribbles, painted strokes and full masks."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from ...utils.blame import blaming
from ...utils.images import Size, open_image, require_same_aspect
from ...utils.mask_values import is_mostly_unlabelled
from ...utils.masks import read_mask, stored_values
from ..class_lists import ClassList
from ..label_maps import annotation_from_labels, annotation_from_strokes
from ..mask_files import classes_of_masks, read_class_map, require_listed, some_marked
from ..names import UNNAMED
from ..options import ReadOptions
from ..record import ONE_CLASS, Annotation
from . import scribbles


@dataclass(frozen=True)
class PixelFile:
    path: Path
    stem: str
    marked_path: Path | None = None  # converted S-DUTS: 255 on any stroke
    image_names: Sequence[str] = ()
    class_list: ClassList | None = None  # what its values stand for; by default, the options'

    @property
    def source(self) -> str:
        return str(self.path)

    def read(
        self, size: Size, options: ReadOptions, classes: tuple[str, ...] = ONE_CLASS
    ) -> Annotation:
        listed = options.class_list if self.class_list is None else self.class_list

        def category(value: int) -> int:
            return options.category_of(listed.names[value] if listed else UNNAMED, classes)

        with blaming(self.path):
            if options.pixels == 'labels':
                annotation = self._read_as_it_is(listed, options, classes)
            elif options.pixels == 'masks':
                annotation = annotation_from_labels(read_class_map(self.path, listed), category)
            else:
                annotation = annotation_from_strokes(self._read_strokes(listed, options), category)
        require_same_aspect(self.path, annotation.frame, size)
        return annotation

    def _read_as_it_is(
        self, listed: ClassList, options: ReadOptions, classes: tuple[str, ...]
    ) -> Annotation:
        labels = stored_values(open_image(self.path))
        if listed or not options.merge_classes:
            require_listed(labels, listed.names if options.merge_classes else classes)
        convert = (
            annotation_from_strokes if is_mostly_unlabelled(labels) else annotation_from_labels
        )
        return convert(labels, lambda value: 1 if options.merge_classes else value)

    def _read_strokes(self, listed: ClassList, options: ReadOptions) -> np.ndarray:
        """As a label map."""
        if self.marked_path is not None:
            on_object, marked = map(read_mask, (self.path, self.marked_path))
            return scribbles.from_codes(np.where(on_object, 1, 2 * marked).astype(np.uint8))
        image = open_image(self.path)
        if not options.colors and (labels := scribbles.as_label_map(image)) is not None:
            if listed:
                require_listed(labels, listed.names)
            return labels
        if len(listed.names) > 2:
            raise ValueError(
                'a scribble of several classes holds 255 wherever it is unlabelled, and this '
                f'does not. {scribbles.SAY_MASKS}'
            )
        return scribbles.from_codes(scribbles.read_codes(image, options.colors))


def classes_of_files(folder: Path, paths: Sequence[Path], options: ReadOptions) -> ClassList:
    """The names that the values in a folder's files stand for."""
    if options.pixels == 'labels':
        return options.class_list or ClassList.near(folder)
    if options.pixels == 'masks':
        return classes_of_masks(folder, paths, options.class_list)
    listed = options.class_list or ClassList.near(folder).from_background()
    if len(listed.names) <= 2:
        return listed
    if options.colors:
        return ClassList()
    # 0/1/2 scribbles have one class, whatever list lies beside them; class maps are refused.
    are_codes = [scribbles.holds_codes(image) for image in some_marked(paths)]
    return ClassList() if 4 * sum(are_codes) >= 3 * len(are_codes) else listed
