"""Labels training images into the pool, with whichever teacher the run has so far."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from mmengine import dist
from mmengine.runner import Runner

from ..annotations import Sample
from ..models.inference import FrozenSegmentor
from ..pseudo_labels.batches import label_samples
from ..pseudo_labels.embedder import Embedder
from ..pseudo_labels.labeller import Labeller
from ..pseudo_labels.passes import Tally, refresh_pool
from ..pseudo_labels.pool import PoolRule
from ..pseudo_labels.prompts import Prompter
from ..pseudo_labels.settings import LabelSettings
from ..pseudo_labels.store import LabelStore
from ..pseudo_labels.teachers import SoftNetwork, Teacher, VotingNetwork
from ..quick_teacher.features import Features
from ..quick_teacher.study import Learnt, can_study, study
from ..utils.images import Size
from ..utils.input_size import InputSize
from ..utils.progress import progress
from . import ranks
from .access import see_model
from .visualization import log_label


@dataclass(frozen=True)
class LabellingPasses:
    """One rank's work in the passes of ``PseudoLabelHook``, which describes the settings."""

    runner: Runner
    store: LabelStore
    rule: PoolRule
    settings: LabelSettings
    embedder: Embedder | None
    size: Size
    training_size: InputSize | None
    precision: str
    truths: Mapping[Path, Sample]
    draw: int

    def study(self, samples: Sequence[Sample]) -> Learnt:
        """Nothing, without a quick teacher."""
        quick = self.settings.quick_teacher
        labeller = self.settings.build_labeller(self.embedder, np.random.default_rng(0))
        if not (quick and isinstance(labeller, Labeller) and can_study(samples, quick)):
            return Learnt()
        return study(labeller, Features.beside(labeller.embedder, quick), samples, quick)

    def run(
        self, samples: Sequence[Sample], step: int, prompter: Prompter, learnt: Learnt
    ) -> Tally:
        """At step 0 the mean teacher knows nothing yet, so the quick one prompts."""
        seed = (self.runner.seed, step)
        settings, rng = replace(self.settings, prompter=prompter), np.random.default_rng(seed)
        views = settings.teacher_views.draw(rng)
        teacher: Teacher | None = None
        network = student = None
        if step == 0 and self.embedder and settings.quick_teacher:
            features = Features.beside(self.embedder, settings.quick_teacher)
            teacher = learnt.teacher(features, self.size)
        elif step > 0:
            network = self._frozen('teacher')
            teacher = VotingNetwork(network, self.size, views, self.training_size)
            if self.rule.needs_student:
                student = SoftNetwork(self._frozen('student'), self.size)

        labeller = settings.build_labeller(self.embedder, rng, learnt.tracer)
        outcomes = label_samples(labeller, samples, self.size, teacher, student, seed)
        tally, title = Tally(), f'Labelling ({source_at(step)})'
        for index, outcome in enumerate(progress(outcomes, title, len(samples))):
            if index < self.draw and dist.is_main_process():
                log_label(self.runner, outcome, network)
            if self.training_size is not None:
                outcome = outcome.redrawn(self.training_size(outcome.sample.size))
            truth = self.truths.get(outcome.sample.path)
            tally += refresh_pool(outcome, self.store, self.rule, settings.judge, truth)
        if self.embedder is not None:
            self.embedder.model.release_encoder()
        return tally

    def _frozen(self, role: str) -> FrozenSegmentor:
        model = see_model(self.runner)
        network = getattr(model, role)
        ranks.share_buffers(network)
        return FrozenSegmentor(network, model.data_preprocessor, self.precision)


def source_at(step: int) -> str:
    return 'teacher' if step else 'annotations'
