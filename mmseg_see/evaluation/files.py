"""Scores prediction files, which are grey maps or class maps, against mask files."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from ..annotations.class_lists import ClassList
from ..annotations.mask_files import classes_of_masks, read_class_map, require_listed, some_marked
from ..annotations.names import index_of, number_classes, plain_name
from ..utils import images
from ..utils.blame import blaming
from ..utils.mask_values import IGNORED, objects_in
from ..utils.masks import has_class_palette, labels_of, read_grey, stored_values
from .class_scores import ClassScores
from .scores import Scores

FAINTEST_MAP = 32  # a folder of files that all stay below this value holds indices


@dataclass(frozen=True)
class FileScorer:
    """Knows what the values in one folder of predictions and one of masks stand for."""

    of_masks: ClassList
    of_predictions: ClassList
    predicts_classes: bool

    @classmethod
    def for_files(
        cls,
        predictions: tuple[Path, Sequence[Path]],
        masks: tuple[Path, Sequence[Path]],
        given: ClassList,
    ) -> 'FileScorer':
        """``predictions`` and ``masks`` are each a folder, and its files."""
        own = ClassList.near(predictions[0]).from_background()
        listed = given or ClassList.near(masks[0]).from_background()
        listed = classes_of_masks(*masks, own if not listed and len(own.names) > 2 else listed)
        # A model's list may have another order. With other names altogether, indices count.
        if not set(map(plain_name, own.names[1:])) & set(map(plain_name, listed.names[1:])):
            own = listed
        limit = len(own.names) if len(own.names) > 2 else FAINTEST_MAP
        predicts_classes = all(
            has_class_palette(image)
            or stored_values(image).max() < limit
            or (bool(own.colors) and image.mode == 'RGB')
            for image in some_marked(predictions[1])
        )
        return cls(listed, own, predicts_classes)

    def score(self, prediction: Path, mask: Path) -> tuple[Scores, ClassScores | None]:
        labels = read_class_map(mask, self.of_masks)
        size, by_class = images.size_of(labels), None
        if self.predicts_classes:
            with blaming(prediction):
                own = self.of_predictions
                predicted = labels_of(images.open_image(prediction), len(own.names), own.colors)
                if len(self.of_masks.names) > 2:
                    require_listed(predicted, own.names)
                    by_class = self._by_class(images.resize_labels(predicted, size), labels)
            grey = objects_in(predicted) * np.uint8(255)
        else:
            grey = read_grey(prediction)
            if grey.max() == 1:  # a 0/1 mask, as MMSeg saves one
                grey = grey * 255
        if grey.shape != size:
            grey = images.resize(grey, size)
        return Scores.of(grey, objects_in(labels), labels == IGNORED), by_class

    def _by_class(self, predicted: np.ndarray, labels: np.ndarray) -> ClassScores:
        names, own = self.of_masks.names, self.of_predictions.names
        if own != names:
            names = number_classes(names, own[1:])
            table = np.arange(256, dtype=np.uint8)
            table[1 : len(own)] = [index_of(name, names) for name in own[1:]]
            predicted = table[predicted]
        return ClassScores.of(predicted, labels, names)
