"""Fits the tracer, and finds out whether this folder's objects can be told by colour at all."""

from dataclasses import dataclass, field

import numpy as np
import torch
import torch.nn.functional as F

from ..annotations import BACKGROUND, UNLABELLED
from ..pseudo_labels.labeller import Labelled
from ..pseudo_labels.tracing import Tracer, reduced
from ..utils.images import resize, size_of

STEPS, BATCH = 200, 512
PER_IMAGE = (900, 300)  # pixels of the background, and of objects
LEAST_ON_MARKS = 0.96
LEAST_ON_BACKGROUND = 0.9  # SAM's, which holds the leaves that it missed


@dataclass
class Colours:
    """Pixels, gathered image by image."""

    rng: np.random.Generator
    # Each of the background, then of objects. The marks only test the tracer.
    sure: tuple[list, list] = field(default_factory=lambda: ([], []))
    marked: tuple[list, list] = field(default_factory=lambda: ([], []))

    def add(self, image: np.ndarray, result: Labelled) -> None:
        image = reduced(image)
        size = size_of(image)
        share, marks = resize(result.label.share.numpy(), size), result.annotation.draw_marks(size)

        def some(where: np.ndarray, count: int) -> np.ndarray:
            places = np.flatnonzero(where)
            return image.reshape(-1, 3)[self.rng.choice(places, count) if len(places) else places]

        on_objects = (marks != BACKGROUND) & (marks != UNLABELLED)
        for kind, (sure, marked) in enumerate(
            [(share < 0.1, marks == BACKGROUND), (share > 0.7, on_objects)]
        ):
            self.sure[kind].append(some(sure, PER_IMAGE[kind]))
            self.marked[kind].append(some(marked, 20))


def fit_tracer(colours: Colours) -> Tracer | None:
    """None unless it gets nearly all marks right, and finds little in the background."""
    background, objects, *on_marks = (
        torch.from_numpy(np.concatenate(x)) for x in (*colours.sure, *colours.marked)
    )
    if not (len(background) and len(objects) and len(on_marks[1])):
        return None
    pixels = torch.cat([background, objects])
    labels = (torch.arange(len(pixels)) >= len(background)).float()
    tracer = Tracer()
    optimizer = torch.optim.Adam(tracer.parameters())
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimizer, 1e-2, STEPS)
    for _ in range(STEPS):
        batch = torch.randint(len(pixels), (BATCH,))
        loss = F.binary_cross_entropy_with_logits(tracer(pixels[batch]), labels[batch])
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        schedule.step()
    tracer.requires_grad_(False)
    right = [tracer(on_marks[1]) > 0, tracer(on_marks[0]) <= 0]
    fits_marks = all(x.float().mean() >= LEAST_ON_MARKS for x in right if len(x))
    fits_sam = (tracer(background) <= 0).float().mean() >= LEAST_ON_BACKGROUND
    return tracer if fits_marks and fits_sam else None
