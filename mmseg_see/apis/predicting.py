"""Masks for new images, from a checkpoint alone."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
import torch

from ..annotations.survey import find_photos
from ..checkpoints.trained import MAX_INPUT_SIDE, Trained
from ..review import pictures
from ..utils import hardware
from ..utils import images as image_files
from ..utils.errors import InputError, raise_faults
from ..utils.files import PathLike
from ..utils.outputs import claim
from ..utils.progress import chunks, map_ahead, progress

MIN_INPUT_SIDE = 32  # the coarsest stride of the usual backbones


def predict(
    checkpoint: PathLike,
    images: PathLike,
    out: PathLike,
    *,
    overlays: bool = False,
    size: int | None = None,
    config: PathLike | None = None,
) -> int:
    """Write ``masks/`` and ``probabilities/`` at each image's size; return how many.

    Unreadable images are named in an error once all the others are done.

    Args:
        checkpoint: From training or ``export``. It need not be trusted.
        images: A folder of images, or one.
        out: The output folder.
        overlays: Also write ``overlays/``, the masks drawn on the images.
        size: The side of the network's input; by default as it was tested in training.
        config: Only for a model with layers of your own: its config file.
    """
    if size is not None and not MIN_INPUT_SIDE <= size <= MAX_INPUT_SIDE:
        raise InputError(f'The size is {size}; use {MIN_INPUT_SIDE} to {MAX_INPUT_SIDE}.')
    hardware.reuse_freed_memory()
    photos = find_photos(Path(images))
    trained = Trained.load(checkpoint, config=config)
    network, input_size = trained.frozen(), (size, size) if size else trained.size
    names = ['masks', 'probabilities', *(['overlays'] if overlays else [])]
    folder = claim(out, names, [images, checkpoint])
    if (folder / 'scores.csv').exists():
        raise InputError(f'{folder}: holds the masks from `label`. Choose another output folder.')
    faults: list[str] = []

    def read(name: str) -> tuple[str, image_files.Size, np.ndarray] | None:
        try:
            image = image_files.read_rgb(photos[name])
        except InputError as error:
            faults.append(str(error))
            return None
        return name, image_files.size_of(image), image_files.resize(image, input_size)

    def infer() -> Iterator[tuple[str, image_files.Size, np.ndarray]]:
        for part in chunks(list(photos), 32):
            if batch := list(filter(None, map_ahead(read, part))):
                inputs = torch.from_numpy(np.stack([small for _, _, small in batch]))
                logits = network(inputs.permute(0, 3, 1, 2)).cpu().numpy()
                yield from ((n, own, x) for (n, own, _), x in zip(batch, logits, strict=True))

    def write(item: tuple[str, image_files.Size, np.ndarray]) -> None:
        name, own_size, logits = item
        probability = (1 + np.tanh(image_files.resize(logits, own_size) / 2)) / 2
        mask = probability > trained.threshold
        levels = (probability * 255).round().astype(np.uint8)
        image_files.write_image(folder / 'masks' / f'{name}.png', mask)
        image_files.write_image(folder / 'probabilities' / f'{name}.png', levels)
        if overlays:
            drawn = pictures.with_mask(image_files.read_rgb(photos[name]), mask)
            image_files.write_image(folder / 'overlays' / f'{name}.jpg', drawn)

    written = sum(1 for _ in progress(map_ahead(write, infer()), 'Predicting', len(photos)))
    raise_faults(sorted(faults))
    return written
