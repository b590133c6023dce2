"""How small a folder's objects are, from a sample of its annotated images."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from ..annotations import Annotation, Sample, Supervision
from ..utils.progress import progress
from . import windows
from .batches import label_samples
from .close_ups import LARGE
from .labeller import Labeller
from .scene import LABEL_SIZE
from .settings import AnyLabeller

SAMPLE = 12  # images
SMALL = 0.2  # the share of objects that are smaller


def small_object_length(samples: Sequence[Sample], labeller: AnyLabeller) -> float | None:
    """As a share of the image's longer side; None if no object could be measured."""
    marked = [s for s in samples if s.supervision is not Supervision.NONE and not s.has_no_object]
    chosen = sorted(marked, key=lambda sample: sample.digest)[:SAMPLE]
    lengths, weights = [], []
    for sample, boxes in progress(_boxes(chosen, labeller), 'Measuring objects', len(chosen)):
        lengths += [windows.longer_side(box, sample.size) / max(sample.size) for box in boxes]
        # Every image counts alike, so the crumbs of one mask do not set the scale.
        weights += [1 / len(boxes) for _ in boxes]
    if not lengths:
        return None
    order = np.argsort(lengths)
    shares = np.cumsum(np.take(weights, order)) / sum(weights)
    return lengths[order[np.searchsorted(shares, SMALL)]]


def _boxes(
    samples: Sequence[Sample], labeller: AnyLabeller
) -> Iterator[tuple[Sample, list[np.ndarray]]]:
    """Of each image's objects. SAM is asked where the annotation does not show their extent."""
    weak = []
    for sample in samples:
        if sample.supervision is Supervision.SPARSE and isinstance(labeller, Labeller):
            weak.append(sample)
        else:
            yield sample, _given(annotation := sample.read_annotation()) + list(annotation.boxes)
    longest = max((max(sample.size) for sample in weak), default=0)
    if isinstance(labeller, Labeller) and longest <= LARGE * labeller.embedder.model.size:
        labeller = replace(labeller, zoom=None)  # windows would only sharpen the outlines
    for outcome in label_samples(labeller, weak, LABEL_SIZE):
        found = [guess.extent for guess in outcome.result.guesses if guess.extent is not None]
        yield outcome.sample, _given(outcome.result.annotation) + found


def _given(annotation: Annotation) -> list[np.ndarray]:
    masks = [item.mask for item in annotation.objects if item.mask is not None]
    return [windows.as_box(mask.window, annotation.frame) for mask in masks]
