"""The demo's images: stars and leaves on textured ground, with simulated clicks."""

import json
from pathlib import Path

import cv2
import numpy as np

from ..annotations.simulate import simulate_points
from ..utils.files import write_atomically
from ..utils.images import Size, write_image
from ..utils.masks import encode_class_map
from .textures import surface

CLASSES = ('background', 'star', 'leaf')
GROUNDS = ((135, 125, 105), (110, 115, 105), (140, 120, 105), (115, 120, 130))
TONES = {  # both may be yellow, so colour alone does not tell them apart
    'star': ((215, 110, 70), (210, 175, 75), (190, 90, 110)),
    'leaf': ((85, 155, 65), (195, 180, 70), (60, 130, 80)),
}
EMPTY_EVERY = 6
ANGLES = np.linspace(0, 2 * np.pi, 360, endpoint=False)


def write_data_set(root: Path, train: int, test: int, size: Size = (240, 320)) -> None:
    """``train/{images,points}``, ``test/{images,masks}`` and ``classes.txt``; always the same."""
    write_atomically(root / 'classes.txt', '\n'.join(CLASSES) + '\n')
    for stream, (split, count) in enumerate((('train', train), ('test', test))):
        for index in range(count):
            rng, name = np.random.default_rng([stream, index]), f'{index:03}'
            is_empty = index % EMPTY_EVERY == (4 if split == 'train' else 2)
            image, classes = scene(size, 0 if is_empty else int(rng.integers(2, 5)), rng)
            write_image(root / split / 'images' / f'{name}.png', image)
            if split == 'test':
                write_atomically(root / split / 'masks' / f'{name}.png', encode_class_map(classes))
            else:
                clicks = simulate_points(classes, rng, CLASSES)
                document = {'flags': {'simulated': True}, 'shapes': clicks}
                write_atomically(root / split / 'points' / f'{name}.json', json.dumps(document))


def scene(size: Size, objects: int, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """An RGB image and its class map. Objects do not touch; one that finds no room is left out."""
    image = surface(int(rng.integers(3)), size, rng.uniform(0.7, 1.1), rng) * rng.choice(GROUNDS)
    classes = np.zeros(size, np.uint8)
    for category in (np.arange(objects) + rng.integers(2)) % 2 + 1:
        name = CLASSES[category]
        mask = _place({'star': _star, 'leaf': _leaf}[name](rng), classes > 0, rng)
        tone = rng.choice(TONES[name]) + rng.normal(0, 8, 3)
        skin = (1 + surface(1, size, rng.uniform(0.3, 0.5), rng)) / 2 * tone
        cover = cv2.GaussianBlur(mask.astype(np.float32), (0, 0), 0.6)[..., None]
        shadow = cv2.GaussianBlur(np.roll(cover, (2, 2), (0, 1)), (0, 0), 3)[..., None]
        image = cover * skin + (1 - cover) * image * (1 - 0.45 * shadow)
        classes[mask] = category
    return image.clip(0, 255).astype(np.uint8), classes


def _place(outline: np.ndarray, taken: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """The mask of an outline, given as complex numbers within the unit circle."""
    near = cv2.dilate(taken.view(np.uint8), np.ones((9, 9), np.uint8)) > 0
    for _ in range(30):
        radius = rng.uniform(0.17, 0.27) * min(taken.shape)
        y, x = (rng.uniform(radius, length - radius) for length in taken.shape)
        turned = complex(x, y) + outline * radius * np.exp(1j * rng.uniform(0, 2 * np.pi))
        corners = np.stack([turned.real, turned.imag], 1).round().astype(np.int32)
        mask = cv2.fillPoly(np.zeros(taken.shape, np.uint8), [corners], (1,)) > 0
        if not (mask & near).any():
            return mask
    return np.zeros_like(taken)


def _star(rng: np.random.Generator) -> np.ndarray:
    """Five to seven pointed arms."""
    arms = rng.integers(5, 8)
    radii = np.tile([1, rng.uniform(0.4, 0.5)], arms) * rng.uniform(0.85, 1, 2 * arms)
    return radii * np.exp(1j * np.pi * np.arange(2 * arms) / arms)


def _leaf(rng: np.random.Generator) -> np.ndarray:
    """Bent, pointed at the tip, and lobed like an oak's or smooth."""
    along = np.cos(ANGLES)
    lobes = 1 - rng.choice([0, 0.4]) * np.sin(rng.uniform(5, 7) * along) ** 2
    across = np.sin(ANGLES) * np.abs(np.sin(ANGLES)) * (1 - 0.3 * along) * lobes
    return along + 1j * (rng.uniform(0.42, 0.55) * across + rng.uniform(-0.2, 0.2) * (1 - along**2))
