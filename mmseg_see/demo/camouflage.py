"""Creatures cut from one texture and hidden on another of nearly the same colour."""

from pathlib import Path

import cv2
import numpy as np

from ..annotations.simulate import simulate_scribble
from ..utils.images import Size, write_image
from .textures import surface

EARTH_TONES = ((150, 130, 90), (110, 135, 80), (160, 120, 95), (125, 125, 115), (170, 155, 110))


def write_data_set(root: Path, train: int, test: int, size: Size = (240, 320)) -> None:
    """``train/{images,scribbles,masks}`` and ``test/{images,masks}``; always the same."""
    for stream, (split, count) in enumerate((('train', train), ('test', test))):
        for index in range(count):
            rng = np.random.default_rng([stream, index])
            image, mask = scene(size, rng)
            files = {'images': image, 'masks': mask}
            if split == 'train':
                files['scribbles'] = simulate_scribble(mask, rng)
            for folder, array in files.items():
                write_image(root / split / folder / f'{index:03}.png', array)


def scene(size: Size, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """An RGB image and its mask."""
    mask = _creature(size, rng)
    tone = np.array(rng.choice(EARTH_TONES)) + rng.normal(0, 8, 3)
    ground_texture, skin_texture = rng.permutation(3)[:2]
    ground = surface(ground_texture, size, rng.uniform(0.7, 1.1), rng) * tone
    skin = surface(skin_texture, size, rng.uniform(0.3, 0.5), rng) * (tone + rng.normal(0, 7, 3))
    cover = cv2.GaussianBlur(mask.astype(np.float32), (0, 0), 0.7)[..., None]
    shadow = cv2.GaussianBlur(np.roll(cover, (2, 2), (0, 1)), (0, 0), 3)[..., None]
    image = cover * skin + (1 - cover) * ground * (1 - 0.45 * shadow)
    return image.clip(0, 255).astype(np.uint8), mask


def _creature(size: Size, rng: np.random.Generator) -> np.ndarray:
    """A body with three to six lobes."""
    angles = np.linspace(0, 2 * np.pi, 180, endpoint=False)
    lobes = rng.uniform(0.12, 0.3) * np.cos(rng.integers(3, 7) * angles + rng.uniform(0, 7))
    stretch = rng.uniform(0.1, 0.25) * np.cos(2 * angles + rng.uniform(0, 7))
    radii = rng.uniform(0.16, 0.28) * min(size) * (1 + lobes + stretch)
    centre = rng.uniform(0.3, 0.7, 2) * size[::-1]
    outline = centre + radii[:, None] * np.stack([np.cos(angles), np.sin(angles)], 1)
    return cv2.fillPoly(np.zeros(size, np.uint8), [outline.astype(np.int32)], (1,)) > 0
