"""Surfaces from the CC0 photographs of grass, gravel and brick in scikit-image."""

from functools import cache

import cv2
import numpy as np
import skimage.data

from ..utils.images import Size


@cache
def _textures() -> list[np.ndarray]:
    photos = (skimage.data.grass(), skimage.data.gravel(), skimage.data.brick())
    return [((photo - photo.mean()) / photo.std()).astype(np.float32) for photo in photos]


def surface(texture: int, size: Size, zoom: float, rng: np.random.Generator) -> np.ndarray:
    """(H, W, 1) around 1: a turned patch of the texture under uneven light."""
    turn = cv2.getRotationMatrix2D(rng.uniform(0, 512, 2).tolist(), rng.uniform(0, 360), zoom)
    grain = cv2.warpAffine(_textures()[texture], turn, size[::-1], borderMode=cv2.BORDER_REFLECT)
    light = cv2.resize(rng.normal(0, 0.08, (4, 5)), size[::-1], interpolation=cv2.INTER_CUBIC)
    return (1 + 0.17 * grain + light)[..., None]
