"""Simulated weak annotations, for data sets that come with masks only."""

import json
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from ..annotations.class_lists import ClassList
from ..annotations.mask_files import classes_of_masks, read_class_map
from ..annotations.simulate import (
    PLAIN_NAMES,
    simulate_boxes,
    simulate_points,
    simulate_scribble,
    simulate_strokes,
)
from ..outputs.folder import claim
from ..utils import images
from ..utils.errors import InputError, require_choice
from ..utils.files import PathLike, index_by_stem, list_files, text_digest
from ..utils.mask_values import objects_in
from ..utils.progress import map_ahead, progress

KINDS = ('points', 'scribbles', 'boxes')


def simulate(
    masks: PathLike,
    kind: str,
    out: PathLike,
    *,
    seed: int = 0,
    classes: Sequence[str] | PathLike = (),
) -> Path:
    """Write ``<out>/<kind>/`` and return it: LabelMe JSON, or PNG for scribbles.

    An image's annotation depends on the seed, its name and its mask alone.

    Args:
        classes: The names that the masks' values stand for, or the path of a list of them.
            By default, a ``classes.txt`` in or just above their folder. With several, shapes
            are named by class, and scribbles are label maps instead of 0/1/2.
    """
    require_choice('kind', kind, KINDS)
    paths = index_by_stem(Path(masks), list_files(Path(masks), images.IMAGE_SUFFIXES))
    if not paths:
        raise InputError(f'{masks}: holds no masks.')
    given = ClassList.given(classes).from_background()
    listed = classes_of_masks(Path(masks), list(paths.values()), given)
    has_classes = len(listed.names) > 2
    names = listed.names if has_classes else PLAIN_NAMES

    def write(name: str) -> None:
        labels = read_class_map(paths[name], listed)
        if not has_classes:
            labels = np.where(objects_in(labels), 1, labels).astype(np.uint8)
        rng = np.random.default_rng(int(text_digest(seed, name), 16))
        if kind == 'scribbles':
            draw = simulate_strokes if has_classes else simulate_scribble
            folder.write(f'{kind}/{name}.png', images.encode_image(draw(labels, rng), '.png'))
            return
        if kind == 'points':
            shapes = simulate_points(labels, rng, names)
        else:
            shapes = simulate_boxes(labels, names)
        document = {
            'flags': {'simulated': True},
            'shapes': shapes,
            'imageHeight': labels.shape[0],
            'imageWidth': labels.shape[1],
        }
        folder.write(f'{kind}/{name}.json', json.dumps(document))

    with claim(out, [kind], [masks]) as folder:
        if has_classes:
            folder.write(f'{kind}/classes.txt', '\n'.join(names) + '\n')
        list(progress(map_ahead(write, paths), f'Simulating {kind}', len(paths)))
    return folder.path / kind
