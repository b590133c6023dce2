"""A trained model that segments images in memory."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import groupby

import numpy as np
import torch
from torch import Tensor

from ..checkpoints.trained import Trained
from ..segmentation import Instance, Segmentation
from ..utils.errors import InputError
from ..utils.files import PathLike
from ..utils.hardware import Device
from ..utils.images import Size, resize, size_of
from ..utils.input_size import MAX_INPUT_SIDE, MIN_INPUT_SIDE, InputSize
from ..utils.logits import object_log_odds


@dataclass(frozen=True, eq=False)
class Prediction(Segmentation):
    probability: np.ndarray = field(kw_only=True)  # (H, W) float32, of any object


class Predictor:
    """Load once, then call on RGB arrays. Each connected piece of a class is an object.

    Args:
        checkpoint: From training or ``export``. It need not be trusted.
        threshold: The probability above which a pixel is object; by default the model's.
        min_area: Objects of fewer pixels are dropped.
        size: The side of the network's input; by default as it was tested in training.
            For a model that works in tiles, the longer side of the image that they cover.
        device: 'cpu', 'cuda', 'cuda:N' or 'mps'; by default a CUDA GPU if there is one.
        config: Only for a model with layers of your own: its config file.
    """

    def __init__(
        self,
        checkpoint: PathLike,
        *,
        threshold: float | None = None,
        min_area: int = 0,
        size: int | None = None,
        device: Device = None,
        config: PathLike | None = None,
    ) -> None:
        if size is not None and not MIN_INPUT_SIDE <= size <= MAX_INPUT_SIDE:
            raise InputError(f'The size is {size}; use {MIN_INPUT_SIDE} to {MAX_INPUT_SIDE}.')
        if threshold is not None and not 0 < threshold < 1:
            raise InputError(f'The threshold is {threshold}; use a probability between 0 and 1.')
        if min_area < 0:
            raise InputError(f'The smallest area is {min_area}; use 0 or more pixels.')
        trained = Trained.load(checkpoint, config=config)
        self._trained, self.class_names = trained, trained.class_names
        self.threshold, self.min_area = threshold or trained.threshold, min_area
        self._network = trained.frozen(device=device)
        self.input_size = trained.input_size
        if size:
            is_tiled = self._network.tiling is not None
            self.input_size = InputSize((size, size), is_tiled and self.input_size.keep_ratio)

    def __call__(self, image: np.ndarray) -> Prediction:
        """``image`` is (H, W, 3) RGB uint8."""
        (logits,) = self.infer([self.shrink(image)])
        return self.conclude(logits, size_of(image))

    # A call's three steps, for callers that batch the second and thread the others.

    def shrink(self, image: np.ndarray) -> np.ndarray:
        is_array = isinstance(image, np.ndarray)
        if not is_array or image.dtype != np.uint8 or image.shape[2:] != (3,) or not image.size:
            given = f'{image.dtype} of shape {image.shape}' if is_array else type(image).__name__
            raise InputError(f'The image must be an RGB uint8 array (H, W, 3), not {given}.')
        return resize(image, self.input_size(size_of(image)))

    def infer(self, inputs: Sequence[np.ndarray]) -> list[Tensor]:
        logits: list[Tensor] = []
        for _, alike in groupby(inputs, size_of):
            batch = self._network(torch.from_numpy(np.stack(list(alike))).permute(0, 3, 1, 2))
            logits += self._trained.checked(batch).cpu()
        return logits

    def conclude(self, logits: Tensor, size: Size) -> Prediction:
        log_odds = resize(object_log_odds(logits[None])[0].numpy(), size)
        probability = (1 + np.tanh(log_odds / 2)) / 2
        classes = (probability > self.threshold) * _leading_class(logits, size)
        objects = []
        for item in Segmentation.of_classes(classes, self.class_names).objects:
            if (region := item.region).area >= self.min_area:
                confidence = float(probability[region.window][region.pixels].mean())
                objects.append(Instance(item.category, region, confidence))
        return Prediction(size, self.class_names, objects, probability=probability)


def _leading_class(logits: Tensor, size: Size) -> np.ndarray:
    """Class by class, so that a large image is not held once for each."""
    first, *others = logits.argmax(0).unique().tolist()
    classes = np.full(size, first + 1, np.uint8)
    if others:
        best = resize(logits[first].numpy(), size)
        for index in others:
            ours = resize(logits[index].numpy(), size)
            classes[ours > best] = index + 1
            np.maximum(best, ours, out=best)
    return classes
