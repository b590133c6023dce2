"""Labels many images: files are read in threads, and the networks run in batches."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
import torch

from ..annotations import Annotation, Sample
from ..utils.images import Size
from ..utils.progress import chunks, map_ahead
from .label import Label
from .labeller import Labelled
from .photo import Photo
from .settings import AnyLabeller
from .teachers import Teacher

BATCH_PIXELS = 200_000_000  # a batch holds its photos whole, for their windows


class Outcome(NamedTuple):
    sample: Sample
    photo: Photo
    result: Labelled
    student: Label | None
    rng: np.random.Generator  # the image's own, so batching and sharding change nothing

    def redrawn(self, size: Size) -> 'Outcome':
        student = self.student and self.student.resized(size)
        return self._replace(result=self.result.redrawn(size), student=student)


def photo_of(sample: Sample) -> Photo:
    return Photo(sample.digest, sample.size, sample.read_image)


def label_samples(
    labeller: AnyLabeller,
    samples: Sequence[Sample],
    size: Size,
    teacher: Teacher | None = None,
    student: Teacher | None = None,
    seed: Sequence[int] = (0,),
) -> Iterator[Outcome]:
    """In order, holding only a few in memory. ``student`` is only passed on, for U_d."""
    networks = (teacher, student)
    if samples:
        labeller.prepare()

    def load(sample: Sample) -> tuple[Photo, Annotation, list[Any]]:
        photo = photo_of(sample)
        labeller.fetch(photo)
        inputs = [network and network.prepare(photo) for network in networks]
        return photo, sample.read_annotation(), inputs

    largest = max((sample.size[0] * sample.size[1] for sample in samples), default=1)
    batch_size = max(1, min(16 if torch.cuda.is_initialized() else 4, BATCH_PIXELS // largest))
    loaded = map_ahead(load, samples, ahead=batch_size)
    for batch in chunks(samples, batch_size):
        photos, annotations, inputs = zip(*(next(loaded) for _ in batch), strict=True)
        coarse, students = (
            network(column) if network else [None] * len(batch)
            for network, column in zip(networks, zip(*inputs, strict=True), strict=True)
        )
        for index, sample in enumerate(batch):
            rng = np.random.default_rng([*seed, int(sample.key, 16)])
            result = labeller.label(photos[index], annotations[index], size, coarse[index], rng)
            yield Outcome(sample, photos[index], result, students[index], rng)
