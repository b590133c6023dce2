"""Panels of RGB uint8, and sheets of them."""

from collections.abc import Mapping, Sequence

import cv2
import numpy as np

from ..annotations import BACKGROUND, UNLABELLED, Annotation
from ..annotations.record import no_points
from ..utils.images import Size, resize_labels, size_of
from ..utils.masks import Color, class_palette

OBJECT_COLOR, BACKGROUND_COLOR = (0, 255, 90), (40, 110, 255)
COLORS = class_palette(UNLABELLED)
WHITE, TITLE_HEIGHT, GAP = (255, 255, 255), 22, 4


def thumbnail(image: np.ndarray, side: int) -> np.ndarray:
    """With its longer side at ``side``."""
    height, width = (max(1, round(n * side / max(size_of(image)))) for n in size_of(image))
    return cv2.resize(image, (width, height), interpolation=cv2.INTER_AREA)


def grey(probability: np.ndarray) -> np.ndarray:
    return cv2.cvtColor((probability * 255).round().astype(np.uint8), cv2.COLOR_GRAY2RGB)


def heat(amount: np.ndarray) -> np.ndarray:
    return cv2.cvtColor(cv2.applyColorMap(grey(amount), cv2.COLORMAP_INFERNO), cv2.COLOR_BGR2RGB)


def with_mask(image: np.ndarray, classes: np.ndarray) -> np.ndarray:
    """Tint each class of a label map in its colour, and outline it. A bool mask is class 1."""
    classes, panel = resize_labels(classes.view(np.uint8), size_of(image)), image.copy()
    dimmed = cv2.convertScaleAbs(image, alpha=0.6)
    for category in _object_classes(classes):
        inside = (classes == category).view(np.uint8)
        tinted = cv2.add(dimmed, (*(0.4 * c for c in COLORS[category]), 0))
        cv2.copyTo(tinted, inside, panel)
        outlines, _ = cv2.findContours(inside, cv2.RETR_LIST, cv2.CHAIN_APPROX_SIMPLE)
        cv2.drawContours(panel, outlines, -1, WHITE, 1 + max(inside.shape) // 800)
    return panel


def with_annotation(image: np.ndarray, annotation: Annotation) -> np.ndarray:
    finished = [item for item in annotation.objects if item.mask is not None]
    size = size_of(image)
    panel = with_mask(image, Annotation(annotation.frame, finished).draw_regions(size))
    if annotation.is_complete:
        return panel
    panel[annotation.draw_regions(size) == BACKGROUND] = BACKGROUND_COLOR
    panel = with_points(panel, no_points(), annotation.background_clicks)
    for item in annotation.objects:
        color = OBJECT_COLOR if item.category == 1 else COLORS[item.category]
        panel[annotation.strokes_of(item, size)] = color
        boxes = [] if item.box is None else [item.box]
        panel = with_points(panel, item.clicks, no_points(), boxes, color)
    return panel


def _object_classes(classes: np.ndarray) -> list[int]:
    counts = cv2.calcHist([classes], [0], None, [256], [0, 256]).ravel()
    return (np.flatnonzero(counts[1:UNLABELLED]) + 1).tolist()


def with_points(
    image: np.ndarray,
    foreground: np.ndarray,
    background: np.ndarray,
    boxes: Sequence[np.ndarray] | np.ndarray = (),
    object_color: Color = OBJECT_COLOR,
) -> np.ndarray:
    """Coordinates are fractions of the image."""
    panel, scale = image.copy(), size_of(image)[::-1]
    for box in boxes:
        first, second = (box * scale).astype(int).tolist()
        cv2.rectangle(panel, first, second, object_color, 2)
    for points, color in ((background, BACKGROUND_COLOR), (foreground, object_color)):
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
