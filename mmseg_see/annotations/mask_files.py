"""Full masks in a folder: whether their values are classes, and reading them so."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import islice
from pathlib import Path

import numpy as np
from PIL import Image

from ..utils.blame import blaming
from ..utils.errors import InputError, abridge
from ..utils.images import open_image
from ..utils.mask_values import looks_like_codes, looks_like_label_strokes, values_in
from ..utils.masks import has_class_palette, labels_of, stored_values
from .class_lists import ClassList
from .record import UNLABELLED

FILES_TO_TRY = 16


def classes_of_masks(folder: Path, paths: Sequence[Path], given: ClassList) -> ClassList:
    """The names that the values stand for. Black and white masks cannot hold several."""
    listed = given or ClassList.near(folder).from_background()
    if len(listed.names) <= 2:
        return listed
    tried = list(some_marked(paths))
    return (
        listed
        if not tried or any(_holds_classes(image, listed) for image in tried)
        else ClassList()
    )


def some_marked(paths: Sequence[Path]) -> Iterator[Image.Image]:
    """A few files that are not blank, from all over the list."""

    def marked() -> Iterator[Image.Image]:
        step = max(1, len(paths) // FILES_TO_TRY)
        for path in (path for start in range(step) for path in paths[start::step]):
            with suppress(InputError):  # it is reported when its turn comes
                if stored_values(image := open_image(path)).any():
                    yield image

    return islice(marked(), FILES_TO_TRY)


def _holds_classes(image: Image.Image, listed: ClassList) -> bool:
    if has_class_palette(image) or (listed.colors and image.mode in ('RGB', 'RGBA')):
        return True
    labels = labels_of(image, 0 if image.mode in ('RGB', 'RGBA') else len(listed.names))
    if values_in(labels).tolist() == [UNLABELLED]:
        return False
    return labels.max() > 1 or (image.mode != '1' and np.array_equal(labels, stored_values(image)))


def read_class_map(path: Path, listed: ClassList) -> np.ndarray:
    """(H, W) indices into the names; without names, any numbers of objects. 255 is ignored."""
    image, count = open_image(path), len(listed.names)
    with blaming(path):
        labels = labels_of(image, count, listed.colors)
        if count > 2 and image.mode == 'L':  # among class maps, no grey is a shade
            labels = np.asarray(image)
        if not has_class_palette(image):
            if count <= 2 and looks_like_codes(labels):
                raise ValueError(
                    'holds thin marks of 0/1/2, so it is a scribble and not a full mask. '
                    'If 1 and 2 are classes, name them with --classes'
                )
            if image.mode == 'L' and looks_like_label_strokes(np.asarray(image)):
                raise ValueError('is 255 but for thin marks, so it is a scribble and not a mask')
        if listed:
            require_listed(labels, listed.names)
    return labels


def require_listed(labels: np.ndarray, names: Sequence[str]) -> None:
    values = values_in(labels)
    if len(strays := values[(values >= len(names)) & (values != UNLABELLED)]):
        raise ValueError(
            f'holds {abridge(strays)}, but the classes ({abridge(names)}) end at '
            f'{len(names) - 1}. Name them all with --classes'
        )
