"""Strong changes of colour, for the paper's ablation of strong augmentation."""

import numpy as np
import torchvision.transforms.functional as TF
from torch import Tensor

DISTORTIONS = (
    TF.adjust_brightness,
    TF.adjust_contrast,
    TF.adjust_saturation,
    TF.adjust_sharpness,
    lambda images, strength: TF.posterize(images, round(4 * strength)),
    lambda images, strength: TF.solarize(images, 150 * strength),
    lambda images, _: TF.autocontrast(images),
    lambda images, _: TF.equalize(images),
)


def distort(images: Tensor, seed: int) -> Tensor:
    """Two of RandAugment's colour operations on uint8 (..., 3, H, W)."""
    rng = np.random.default_rng(seed)
    for index in rng.permutation(len(DISTORTIONS))[:2]:
        images = DISTORTIONS[index](images, rng.uniform(0.3, 1.7))
    return images
