"""Simulated weak annotations, for data sets that come with masks only."""

import json
from pathlib import Path

import numpy as np

from ..annotations.simulate import simulate_boxes, simulate_points, simulate_scribble
from ..utils import images
from ..utils.errors import InputError, require_choice
from ..utils.files import PathLike, index_by_stem, list_files, text_digest, write_atomically
from ..utils.masks import read_mask
from ..utils.outputs import claim
from ..utils.progress import map_ahead, progress

KINDS = ('points', 'scribbles', 'boxes')


def simulate(masks: PathLike, kind: str, out: PathLike, *, seed: int = 0) -> Path:
    """Write ``<out>/<kind>/`` and return it: LabelMe JSON, or 0/1/2 PNG for scribbles.

    An image's annotation depends on the seed, its name and its mask alone.
    """
    require_choice('kind', kind, KINDS)
    paths = index_by_stem(Path(masks), list_files(Path(masks), images.IMAGE_SUFFIXES))
    if not paths:
        raise InputError(f'{masks}: holds no masks.')
    folder = claim(out, [kind], [masks]) / kind

    def write(name: str) -> None:
        mask = read_mask(paths[name])
        rng = np.random.default_rng(int(text_digest(seed, name), 16))
        if kind == 'scribbles':
            images.write_image(folder / f'{name}.png', simulate_scribble(mask, rng))
            return
        document = {
            'flags': {'simulated': True},
            'shapes': simulate_points(mask, rng) if kind == 'points' else simulate_boxes(mask),
            'imageHeight': mask.shape[0],
            'imageWidth': mask.shape[1],
        }
        write_atomically(folder / f'{name}.json', json.dumps(document))

    list(progress(map_ahead(write, paths), f'Simulating {kind}', len(paths)))
    return folder
