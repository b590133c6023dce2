"""Training crops: on objects however small they are, and on parts without any."""

import cv2
import numpy as np
from mmcv.transforms import BaseTransform
from mmseg.registry import TRANSFORMS

from ..annotations import BACKGROUND, UNLABELLED
from ..pseudo_labels.geometry import grown
from ..pseudo_labels.store import FULL_VOTE
from ..utils.images import Size, size_of
from .transforms import Results

SEARCH_SIDE = 96  # cells across the grid on which object-free parts are looked for
SMALLEST_FREE = 0.25  # of the crop's side; a smaller part would be enlarged to a blur


@TRANSFORMS.register_module()
class RandomWindow(BaseTransform):
    """Zooms, turns and crops in one resampling.

    Args:
        crop_size: Height and width of the result.
        span: The least and the greatest side of the window, in sides of the crop.
        degree: Three in ten windows are turned by up to this much.
        on_object: The share of windows that are placed on an object.
        object_free: The share that are the largest part without one, to teach "nothing here".
        close_up: The share that are as small as those, but on an object. Or else the network
            would take whatever is enlarged for empty.
    """

    def __init__(
        self,
        crop_size: Size,
        span: tuple[float, float] = (1.0, 1.3),
        degree: float = 30,
        on_object: float = 0.7,
        object_free: float = 0.15,
        close_up: float = 0.08,
    ) -> None:
        self.crop_size, self.span, self.degree = crop_size, span, degree
        self.on_object, self.object_free, self.close_up = on_object, object_free, close_up

    def transform(self, results: Results) -> Results:
        to_source = self._draw(results)

        def warp(values: np.ndarray, interpolation: int, outside: int) -> np.ndarray:
            flags = interpolation | cv2.WARP_INVERSE_MAP
            size = self.crop_size[::-1]
            return cv2.warpAffine(values, to_source, size, flags=flags, borderValue=(outside,) * 3)

        results['img'] = warp(results['img'], cv2.INTER_LINEAR, 0)
        for key in results['seg_fields']:
            results[key] = warp(results[key], cv2.INTER_NEAREST, UNLABELLED)
        results['img_shape'] = size_of(results['img'])
        return results

    def _draw(self, results: Results) -> np.ndarray:
        """The (2, 3) map from the crop's pixels to the image's."""
        objects, crop = _objects(results), np.array(self.crop_size[::-1])
        limits, kind = np.array(size_of(objects)[::-1]), np.random.rand()
        sides = np.minimum(crop * np.random.uniform(*self.span), limits)
        if kind < self.object_free and _knows_background(results):
            free = _free_window(objects, sides)
            if free is not None and (free[1] >= SMALLEST_FREE * crop).all():
                return _mapping(*free, crop)
        elif kind >= 1 - self.close_up:
            sides = sides * np.random.uniform(0.3, 0.7)

        centre = np.random.uniform(sides / 2, limits - sides / 2)
        if objects.any() and (kind >= 1 - self.close_up or np.random.rand() < self.on_object):
            centre = _pixel_of_any_piece(objects) + np.random.uniform(-0.4, 0.4, 2) * sides
        degrees = np.random.uniform(-self.degree, self.degree) * (np.random.rand() < 0.3)
        return _mapping(np.clip(centre, sides / 2, limits - sides / 2), sides, crop, degrees)


def _objects(results: Results) -> np.ndarray:
    """Whatever the annotation or a pseudo-label takes for an object."""
    given = results['gt_seg_map']
    objects = (given != BACKGROUND) & (given != UNLABELLED)
    for key in results['seg_fields']:
        if key.startswith('pseudo_labels'):
            objects |= results[key] > FULL_VOTE // 4
    return objects


def _knows_background(results: Results) -> bool:
    return results.get('has_mask', True) or 'pseudo_labels_0' in results


def _pixel_of_any_piece(objects: np.ndarray) -> np.ndarray:
    """(x, y) on an outline. Pieces count by their length, not their area, so small ones show."""
    outlines, _ = cv2.findContours(objects.view(np.uint8), cv2.RETR_LIST, cv2.CHAIN_APPROX_NONE)
    points = np.concatenate(outlines)[:, 0]
    return points[np.random.randint(len(points))]


def _free_window(objects: np.ndarray, largest: np.ndarray) -> tuple[np.ndarray, np.ndarray] | None:
    """Centre and sides of one of the largest windows, up to ``largest``, clear of the objects."""
    limits = np.array(size_of(objects)[::-1])
    cells = np.maximum(1, np.round(limits * SEARCH_SIDE / limits.max())).astype(int)
    taken = cv2.resize(objects.astype(np.float32), cells, interpolation=cv2.INTER_AREA) > 0
    # Labels may stop short of an object's edge.
    free = np.pad(~grown(taken, 2), 1).view(np.uint8)
    reach = cv2.distanceTransform(free, cv2.DIST_C, 3)[1:-1, 1:-1] - 0.5
    cell = limits / cells
    reach = np.minimum(reach, (largest / cell).min() / 2)
    if reach.max() <= 0:
        return None
    places = np.argwhere(reach >= 0.8 * reach.max())
    place = places[np.random.randint(len(places))]
    return (place[::-1] + 0.5) * cell, 2 * reach[tuple(place)] * cell


def _mapping(
    centre: np.ndarray, sides: np.ndarray, crop: np.ndarray, degrees: float = 0
) -> np.ndarray:
    turn = cv2.getRotationMatrix2D((0, 0), degrees, 1)[:, :2] * (sides / crop)
    return np.column_stack([turn, centre - 0.5 - turn @ (crop - 1) / 2])
