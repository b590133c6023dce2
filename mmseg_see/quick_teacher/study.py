"""Learns from a folder: SAM's surest pixels fit a head, whose maps then prompt SAM anew."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import safetensors.torch
import torch

from ..annotations import Sample, Supervision
from ..pseudo_labels.batches import label_samples
from ..pseudo_labels.label import Label
from ..pseudo_labels.labeller import Labeller
from ..pseudo_labels.photo import Photo
from ..pseudo_labels.settings import QuickSettings
from ..pseudo_labels.teachers import resize_logits
from ..pseudo_labels.tracing import Tracer
from ..sam.key_names import part_of
from ..utils.files import text_digest
from ..utils.images import Size
from ..utils.logits import class_probabilities
from ..utils.progress import progress
from .colours import Colours, fit_tracer
from .features import Features
from .head import Head, fit_head
from .lessons import SIZE, FirstLook, lessons_of

IMAGES, STEPS = (15, 85), (25, 200)  # the head's steps grow with the images, within these bounds
# SAM starts modestly, with masks that are often a part of the object but seldom more than it.
FIRST_SIZE_WEIGHT = 0.4
# The first head sees so few features that it cannot learn those parts by heart, and grows them.
FIRST_DROPOUT, DROPOUT = 0.88, 0.65
SAM_CHANNELS = 256
TRACED_IMAGES = 48


@dataclass(frozen=True)
class QuickTeacher:
    """The head as a ``Teacher``."""

    head: Head
    features: Features
    size: Size  # of its maps

    def prepare(self, photo: Photo) -> Photo:
        self.features.fetch(photo)
        return photo

    @torch.no_grad()
    def __call__(self, inputs: Sequence[Photo]) -> list[Label]:
        # One at a time, so that an image's map does not depend on its batch.
        cells = (self.features.of(photo).permute(1, 2, 0)[None] for photo in inputs)
        logits = torch.cat([self.head(self.head.standardised(x)) for x in cells])
        return list(map(Label.of, class_probabilities(resize_logits(logits, self.size))))


@dataclass(frozen=True)
class Learnt:
    """What a folder taught. Either may be missing."""

    head: Head | None = None
    tracer: Tracer | None = None

    def teacher(self, features: Features, size: Size) -> QuickTeacher | None:
        if self.head is None:
            return None
        if len(self.head.mean) == SAM_CHANNELS:  # it was fitted without the backbone
            features = replace(features, backbone=None)
        return QuickTeacher(self.head, features, size)

    def to_bytes(self) -> bytes:
        parts = {'head': self.head, 'tracer': self.tracer}
        return safetensors.torch.save(
            {
                f'{name}.{key}': tensor.contiguous()
                for name, part in parts.items()
                if part is not None
                for key, tensor in part.state_dict().items()
            }
        )

    @classmethod
    def from_bytes(cls, data: bytes) -> 'Learnt':
        state, head, tracer = safetensors.torch.load(data), None, None
        with torch.random.fork_rng([]):  # building must not disturb a seeded run
            if own := part_of(state, 'head'):
                head = Head(len(own['mean']), len(own['classify.4.bias']) // 4).eval()
                head.load_state_dict(own)
            if own := part_of(state, 'tracer'):
                tracer = Tracer()
                tracer.load_state_dict(own)
        return cls(head, tracer)


def can_study(samples: Sequence[Sample], settings: QuickSettings) -> bool:
    """Too few images would only teach the head their own mistakes."""
    return sum(s.supervision is not Supervision.NONE for s in samples) >= settings.fewest_images


def study(
    labeller: Labeller,
    features: Features | None,
    samples: Sequence[Sample],
    settings: QuickSettings,
) -> Learnt:
    """Fit the tracer, and the head too if there are ``features``."""
    annotated = [sample for sample in samples if sample.supervision is not Supervision.NONE]
    annotated.sort(key=lambda sample: text_digest(sample.name))  # any part is a fair sample
    chosen = annotated[: settings.most_images if features else TRACED_IMAGES]
    features = features and features.available()
    labeller = replace(labeller, zoom=None, tracer=None)  # the head is coarser than either
    modest = replace(
        labeller,
        selector=replace(labeller.selector, size_weight=FIRST_SIZE_WEIGHT),
        # With no teacher yet, background clicks do more as prompts than as corrections.
        prompter=replace(labeller.prompter, corrects=False),
    )
    with torch.random.fork_rng([]), torch.enable_grad():
        torch.default_generator.manual_seed(0)
        colours, cells = Colours(np.random.default_rng(0)), []
        first: list[FirstLook] = []
        for outcome in progress(label_samples(modest, chosen, SIZE), 'First look', len(chosen)):
            if len(first) < TRACED_IMAGES:
                colours.add(outcome.photo.pixels, outcome.result)
            first.append(FirstLook.of(outcome.result))
            if features is not None:
                cells.append(features.of(outcome.photo).permute(1, 2, 0).bfloat16())
        tracer = fit_tracer(colours)
        if features is None:
            return Learnt(tracer=tracer)

        classes, steps = len(chosen[0].classes), _steps_for(first)
        lessons = lessons_of(first, [look.label for look in first], classes)
        head = fit_head(cells, lessons, steps, FIRST_DROPOUT)
        for round_ in range(1, settings.rounds + 1):
            outcomes = label_samples(labeller, chosen, SIZE, Learnt(head).teacher(features, SIZE))
            title = f'Learning from the folder, round {round_}'
            latest = (outcome.result.label for outcome in progress(outcomes, title, len(chosen)))
            lessons = lessons_of(first, latest, classes)
            head = fit_head(cells, lessons, steps, DROPOUT)
    return Learnt(head, tracer)


def _steps_for(looks: Sequence[FirstLook]) -> int:
    """Few enough that the head learns what SAM's masks share, and not each one's mistakes."""
    count = sum(5 if look.is_complete else 1 for look in looks)  # a full mask has no mistakes
    return round(float(np.interp(count, IMAGES, STEPS)))
