"""Panels of RGB uint8, and sheets of them."""

from collections.abc import Mapping, Sequence

import cv2
import numpy as np

from ..annotations import BACKGROUND, FOREGROUND, Annotation
from ..utils.images import Size, resize_labels, size_of

OBJECT_COLOR, BACKGROUND_COLOR, MASK_COLOR = (0, 255, 90), (40, 110, 255), (255, 60, 60)
WHITE, TITLE_HEIGHT, GAP = (255, 255, 255), 22, 4


def thumbnail(image: np.ndarray, side: int) -> np.ndarray:
    """With its longer side at ``side``."""
    height, width = (max(1, round(n * side / max(size_of(image)))) for n in size_of(image))
    return cv2.resize(image, (width, height), interpolation=cv2.INTER_AREA)


def grey(probability: np.ndarray) -> np.ndarray:
    return cv2.cvtColor((probability * 255).round().astype(np.uint8), cv2.COLOR_GRAY2RGB)


def heat(amount: np.ndarray) -> np.ndarray:
    return cv2.cvtColor(cv2.applyColorMap(grey(amount), cv2.COLORMAP_INFERNO), cv2.COLOR_BGR2RGB)


def with_mask(image: np.ndarray, mask: np.ndarray) -> np.ndarray:
    inside = resize_labels(mask, size_of(image)).view(np.uint8)
    tinted = cv2.add(cv2.convertScaleAbs(image, alpha=0.6), (*(0.4 * c for c in MASK_COLOR), 0))
    panel = cv2.copyTo(tinted, inside, image.copy())
    outlines, _ = cv2.findContours(inside, cv2.RETR_LIST, cv2.CHAIN_APPROX_SIMPLE)
    return cv2.drawContours(panel, outlines, -1, WHITE, 1 + max(inside.shape) // 800)


def with_annotation(image: np.ndarray, annotation: Annotation) -> np.ndarray:
    if annotation.mask is not None:
        return with_mask(image, annotation.mask)
    panel, strokes = image.copy(), annotation.draw_strokes(size_of(image))
    panel[strokes == FOREGROUND] = OBJECT_COLOR
    panel[strokes == BACKGROUND] = BACKGROUND_COLOR
    return with_points(panel, annotation.foreground, annotation.background, annotation.boxes)


def with_points(
    image: np.ndarray,
    foreground: np.ndarray,
    background: np.ndarray,
    boxes: Sequence[np.ndarray] | np.ndarray = (),
) -> np.ndarray:
    """Coordinates are fractions of the image."""
    panel, scale = image.copy(), size_of(image)[::-1]
    for box in boxes:
        first, second = (box * scale).astype(int).tolist()
        cv2.rectangle(panel, first, second, OBJECT_COLOR, 2)
    for points, color in ((background, BACKGROUND_COLOR), (foreground, OBJECT_COLOR)):
        for centre in (points * scale).astype(int).tolist():
            cv2.circle(panel, centre, 5, (0, 0, 0), cv2.FILLED, cv2.LINE_AA)
            cv2.circle(panel, centre, 4, color, cv2.FILLED, cv2.LINE_AA)
    return panel


def sheet(rows: Sequence[Mapping[str, np.ndarray]]) -> np.ndarray:
    """Equal-sized panels in a grid, under the first row's titles."""
    cell: Size = size_of(next(iter(rows[0].values())))
    down, across = cell[0] + GAP, cell[1] + GAP
    page = np.full((TITLE_HEIGHT + len(rows) * down, len(rows[0]) * across - GAP, 3), 255, np.uint8)
    for row, panels in enumerate(rows):
        for column, (title, panel) in enumerate(panels.items()):
            top, left = TITLE_HEIGHT + row * down, column * across
            page[top : top + cell[0], left : left + cell[1]] = panel
            if row == 0:
                font = cv2.FONT_HERSHEY_SIMPLEX
                cv2.putText(page, title, (left + 2, 15), font, 0.5, (0, 0, 0), 1, cv2.LINE_AA)
    return page
