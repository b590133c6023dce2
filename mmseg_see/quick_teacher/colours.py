"""Fits the tracer, and finds out whether this folder's objects can be told by colour at all."""

from collections.abc import Iterable
from dataclasses import dataclass, field

import cv2
import numpy as np
import torch
import torch.nn.functional as F

from ..annotations import BACKGROUND, UNLABELLED
from ..pseudo_labels.labeller import Labelled
from ..pseudo_labels.tracing import PATCH, Tracer, padded, reduced
from ..utils.images import resize, size_of

STEPS, BATCH = 200, 512
PER_IMAGE = {1: 300, 0: 900}  # patches of objects, and of the background
LEAST_ACCURACY = 0.96  # on the object marks, and on the background


@dataclass
class Patches:
    """Pixels with their surroundings, gathered image by image."""

    rng: np.random.Generator
    sure: dict[int, list[np.ndarray]] = field(default_factory=lambda: {0: [], 1: []})
    marked: list[np.ndarray] = field(default_factory=list)  # on objects; not trained on

    def add(self, image: np.ndarray, result: Labelled) -> None:
        image = reduced(image)
        size = size_of(image)
        patches = np.lib.stride_tricks.sliding_window_view(padded(image), (PATCH, PATCH), (0, 1))
        share, marks = resize(result.label.share.numpy(), size), result.annotation.draw_marks(size)

        def some(where: np.ndarray, count: int) -> list[np.ndarray]:
            places = np.flatnonzero(where)
            chosen = self.rng.choice(places, count) if len(places) else places
            return [patches[np.unravel_index(chosen, size)]]

        self.sure[1] += some(share > 0.7, PER_IMAGE[1])
        self.sure[0] += some(share < 0.1, PER_IMAGE[0])
        self.marked += some((marks != BACKGROUND) & (marks != UNLABELLED), 20)


def fit_tracer(patches: Patches, images: Iterable[np.ndarray]) -> Tracer | None:
    """None unless it finds nearly all marks, and nearly nothing in the background."""
    background, objects, marked = (
        torch.from_numpy(np.concatenate(x)) for x in (*patches.sure.values(), patches.marked)
    )
    if not (len(background) and len(objects) and len(marked)):
        return None
    pixels = torch.cat([background, objects])
    labels = (torch.arange(len(pixels)) >= len(background)).float()
    tracer = Tracer()
    optimizer = torch.optim.Adam(tracer.parameters())
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimizer, 1e-2, STEPS)
    for _ in range(STEPS):
        batch = torch.randint(len(pixels), (BATCH,))
        loss = F.binary_cross_entropy_with_logits(tracer(pixels[batch]).flatten(), labels[batch])
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        schedule.step()
    tracer.requires_grad_(False)
    on_marks = tracer(marked).flatten()
    if (
        min((on_marks > 0).float().mean(), (tracer(background) <= 0).float().mean())
        < LEAST_ACCURACY
    ):
        return None
    highest = float(on_marks.quantile(1 - LEAST_ACCURACY))
    tracer.state_dict()['layers.4.bias'].sub_(_sharpest_level(tracer, images, highest))
    return tracer


def _sharpest_level(tracer: Tracer, images: Iterable[np.ndarray], highest: float) -> float:
    """The logit whose outline runs along the strongest edges. SAM's blobs are too wide."""
    levels = np.linspace(0, highest, 8)
    strength, length = np.zeros((2, len(levels)))
    for image in map(reduced, images):
        logits = tracer.logits_of(image)
        square = np.ones((3, 3), np.uint8)
        edges = cv2.morphologyEx(image, cv2.MORPH_GRADIENT, square).sum(2)
        low, high = cv2.erode(logits, square), cv2.dilate(logits, square)
        for index, level in enumerate(levels):
            on_outline = edges[(low <= level) & (high > level)]
            strength[index] += on_outline.sum()
            length[index] += len(on_outline)
    return float(levels[(strength / length.clip(min=1)).argmax()])
