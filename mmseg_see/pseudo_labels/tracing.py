"""Traces outlines by colour, in folders where colour tells objects from the background.

SAM draws blobs around leaves, roots and cracks. A three-layer network on raw pixels, fitted to
those blobs in a fraction of a second, follows every pixel.
"""

from collections.abc import Sequence
from dataclasses import replace

import cv2
import numpy as np
import torch
from skimage.segmentation import watershed
from torch import Tensor, nn

from ..annotations import BACKGROUND, Annotation
from ..annotations.record import box_window
from ..utils.images import Size, size_of
from ..utils.regions import bounding_window
from . import windows
from .geometry import grown
from .guesses import Guess
from .photo import Photo

LONGEST_SIDE = 1344
SAME_OUTLINE = 0.8  # the IoU from which SAM's own mask is kept
MOST_GROWTH = 20  # past this, the object has run into something else of its colour
FEWEST_PIXELS = 100  # of an object that is worth tracing


class Tracer(nn.Module):
    """Maps a colour to the logit of any object.

    It sees no neighbours, or it would learn that thin parts, which SAM misses, are background.
    """

    def __init__(self) -> None:
        super().__init__()
        self.layers = nn.Sequential(
            nn.Linear(3, 16), nn.ReLU(), nn.Linear(16, 16), nn.ReLU(), nn.Linear(16, 1)
        )

    def forward(self, colours: Tensor) -> Tensor:
        """RGB uint8 (..., 3) -> (...)."""
        return self.layers((colours.float() - 128) / 64)[..., 0]

    @torch.no_grad()
    def logits_of(self, image: np.ndarray) -> np.ndarray:
        """Slightly blurred, against the sensor's noise."""
        logits = torch.cat([self(rows) for rows in torch.tensor(image).split(32)])
        return cv2.GaussianBlur(logits.numpy(), (3, 3), 0.6)

    @staticmethod
    def sees_every_pixel(photo: Photo) -> bool:
        return max(photo.size) <= LONGEST_SIDE

    def retrace(
        self, guesses: Sequence[Guess], photo: Photo, annotation: Annotation
    ) -> list[Guess]:
        """Share the object-coloured pixels out among the guesses that they are connected to."""
        logits = self.logits_of(reduced(photo.pixels))
        size = size_of(logits)
        marks = annotation.draw_marks(size, click_radius=2)
        found = (logits > 0) & (annotation.draw(size) != BACKGROUND)
        owners = _share_out(found, guesses, marks)
        return [
            _retraced(guess, logits, (owners == number) & found)
            for number, guess in enumerate(guesses, start=1)
        ]


def reduced(image: np.ndarray) -> np.ndarray:
    factor = LONGEST_SIDE / max(size_of(image))
    if factor >= 1:
        return image
    height, width = (max(1, round(length * factor)) for length in size_of(image))
    return cv2.resize(image, (width, height), interpolation=cv2.INTER_AREA)


def _share_out(found: np.ndarray, guesses: Sequence[Guess], marks: np.ndarray) -> np.ndarray:
    """Each pixel's guess, from 1: that of the nearest marks along the object, or else SAM's."""
    size = size_of(found)
    by_marks, by_sam = np.zeros((2, *size), np.int32)
    for number, guess in sorted(enumerate(guesses, start=1), key=lambda pair: -pair[1].area):
        target = guess.target
        if guess.extent is not None:
            part = box_window(guess.extent, size)
            by_sam[part][_mask_in(guess, part, size)] = number
        if target.marks.any():
            near = cv2.resize(
                target.marks.view(np.uint8), size[::-1], interpolation=cv2.INTER_NEAREST
            )
            by_marks[(near > 0) & (marks == target.category)] = number
    # A stem may be too thin to be found all along.
    linked = grown(found, 2)
    seeds = np.where(
        np.isin(by_sam, by_marks[by_marks > 0]), by_marks, np.maximum(by_marks, by_sam * found)
    )
    flat = np.zeros(size, np.uint8)
    owners = watershed(flat, seeds * linked, mask=linked)
    rest = linked & (owners == 0)
    return owners + watershed(flat, by_sam * (rest & found), mask=rest)


def _mask_in(guess: Guess, part: tuple[slice, slice], size: Size) -> np.ndarray:
    shape = part[0].stop - part[0].start, part[1].stop - part[1].start
    return windows.resample(guess.belief, guess.window, windows.as_box(part, size), shape) >= 0.5


def _retraced(guess: Guess, logits: np.ndarray, ours: np.ndarray) -> Guess:
    size = size_of(ours)
    if guess.target.box is not None:
        inside = np.zeros(size, bool)
        inside[box_window(guess.target.box, size)] = True
        ours = ours & inside
    if (
        not FEWEST_PIXELS
        <= (area := np.count_nonzero(ours))
        <= MOST_GROWTH * guess.area * ours.size
    ):
        return guess
    near = grown(ours)
    part = bounding_window(near)
    shared = np.count_nonzero(_mask_in(guess, part, size) & ours[part])
    if shared >= SAME_OUTLINE * (area + guess.area * ours.size - shared):
        return guess
    others = (logits[part] > 0) & ~ours[part]
    own = torch.from_numpy(np.where(near[part] & ~others, logits[part], np.float32(-10)))
    choice = guess.choice._replace(logits=own[None], weights=torch.ones(1))
    return replace(guess, choice=choice, window=windows.as_box(part, size), is_traced=True)
