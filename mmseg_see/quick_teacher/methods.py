"""How an output folder's masks are made. ``label``, ``fit`` and ``review`` all start here."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import torch

from .. import __version__
from ..annotations import Sample
from ..pseudo_labels.labeller import Labelled, Labeller
from ..pseudo_labels.scene import LABEL_SIZE
from ..pseudo_labels.settings import AnyLabeller, CacheSettings, LabelSettings
from ..pseudo_labels.teachers import Teacher
from ..pseudo_labels.trust import Assessment, assess
from ..utils.files import text_digest
from ..utils.images import Size
from .features import Features
from .study import Learnt, study


class Method(NamedTuple):
    """How masks are made from sparse annotations, or from none."""

    labeller: AnyLabeller
    teacher: Teacher | None
    size: Size
    digest: str  # changes with anything that changes a mask


class Basis:
    """The parts that depend on the settings alone.

    Without ``with_head`` only the tracer is learnt, as a trained teacher takes the head's place.
    """

    def __init__(self, settings: LabelSettings, device: torch.device, with_head: bool = True):
        rng = np.random.default_rng((0,))
        self.settings, self.teacher_views = settings, settings.teacher_views.draw(rng)
        embedder = settings.build_embedder(device)
        self.labeller = settings.build_labeller(embedder, rng)
        sam = embedder and embedder.model.fingerprint
        self.recipe = text_digest(
            __version__, replace(settings, sam=None, cache=CacheSettings()), sam
        )
        self.quick = settings.quick_teacher if embedder else None
        self.features = None
        if embedder and self.quick and with_head:
            self.features = Features.beside(embedder, self.quick)

    def study(self, samples: Sequence[Sample]) -> Learnt:
        assert isinstance(self.labeller, Labeller) and self.quick
        return study(self.labeller, self.features, samples, self.quick)

    def method(self, learnt: Learnt, taught_by: str) -> Method:
        """``taught_by`` digests what was learnt."""
        labeller = self.labeller
        if isinstance(labeller, Labeller):
            labeller = replace(labeller, tracer=learnt.tracer)
        teacher = learnt.teacher(self.features, LABEL_SIZE) if self.features else None
        digest = text_digest(self.recipe, self.settings.prompter.corrects, taught_by)
        return Method(labeller, teacher, LABEL_SIZE, digest)


def rate(result: Labelled, settings: LabelSettings, empty_share: float) -> Assessment:
    rated = assess(result, settings.judge.min_trust, empty_share)
    objects = result.annotation.objects
    if objects and all(item.mask is not None for item in objects):  # SAM had nothing to do
        reason = 'every object has its outline'
        return replace(rated, trust=1.0, click=None, is_accepted=True, reason=reason)
    return rated
