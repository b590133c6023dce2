"""The labeller as a review uses it. Only this part needs torch, which takes seconds to import."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np
import torch

from ...annotations import Annotation, Sample, Supervision
from ...annotations.work import Work
from ...outputs.labels import finished_row, rated_row
from ...outputs.records import Row
from ...outputs.results import TEACHER_FILE
from ...pseudo_labels.asking import Interview
from ...pseudo_labels.batches import label_samples, photo_of
from ...pseudo_labels.embedder import Embedder
from ...pseudo_labels.guesses import Guess
from ...pseudo_labels.labeller import Labeller
from ...pseudo_labels.outlines import outline
from ...pseudo_labels.photo import Photo
from ...pseudo_labels.settings import LabelSettings
from ...pseudo_labels.targets import Target
from ...quick_teacher.methods import Basis, Method, rate
from ...quick_teacher.stored import Stored, method_of, recipe_of
from ...sam import Prompt
from ...utils.errors import InputError
from ...utils.images import size_of
from .remembering import NotEncoded, RememberingSam
from .shown import Shown


class Engine:
    def __init__(self, settings: LabelSettings, device: torch.device) -> None:
        self.settings, self.device, self.basis = settings, device, Basis(settings, device)
        if not isinstance(self.basis.labeller, Labeller):
            raise InputError('`review` needs SAM; leave out sam=None.')
        self.labeller: Labeller = self.basis.labeller
        self.sam = RememberingSam(self.labeller.embedder.model)
        self.stored: Stored | None = None
        self.method = method_of(self.basis, None)
        self.empty_share, self.is_warm = 0.0, False

    def recall(self, records: Path, classes: tuple[str, ...]) -> None:
        """Take up the teacher that `label` would."""
        stored = Stored.read(records / TEACHER_FILE)
        if stored and stored.recipe == recipe_of(self.basis, classes):
            self.adopt(stored)

    def adopt(self, stored: Stored | None, records: Path | None = None) -> None:
        """With ``records``, keep it there for `label`."""
        if stored and records:
            stored.write(records / TEACHER_FILE)
        if stored != self.stored:
            self.stored, self.method = stored, method_of(self.basis, stored)

    def sit(self, digest: str, pixels: np.ndarray) -> 'Sitting':
        return Sitting(self, Photo(digest, size_of(pixels), lambda: pixels))

    def study(self, samples: Sequence[Sample], names: Sequence[str]) -> Stored | None:
        """None if too few of them have marks."""
        usable = [x for x in map(_inspected, samples) if isinstance(x, Sample)]
        usable = [x for x in usable if x.supervision is not Supervision.NONE]
        is_enough = self.basis.quick and len(usable) >= self.basis.quick.fewest_images
        return Stored.fitted(self.basis, usable, names) if is_enough else None

    def rate(self, sample: Sample, stored: Stored | None, empty_share: float) -> Row | str | None:
        """Its row, or its fault, or None while nothing can be said. It fills the cache too."""
        self.adopt(stored)
        if isinstance(found := _inspected(sample), str):
            return found
        if found.supervision is Supervision.COMPLETE:
            said = found.read_annotation()
            area = sum(item.mask.area for item in said.objects if item.mask)
            return finished_row(found, area / (said.frame[0] * said.frame[1]))
        labeller, teacher, size, _ = self.method
        if found.supervision is Supervision.NONE and teacher is None:
            self.labeller.embedder.embed(photo := photo_of(found), self.labeller.views)
            if self.basis.features:
                self.basis.features = self.basis.features.available()
                self.basis.features.of(photo)
            return None
        ((_, _, result, *_),) = label_samples(labeller, [found], size, teacher)
        share = float(np.mean(result.label.decided() > 0))
        return rated_row(found, rate(result, self.settings, empty_share), share)


class Sitting:
    """One image with one teacher, which stays while the image is on screen."""

    def __init__(self, engine: Engine, photo: Photo) -> None:
        self.engine, self.photo = engine, photo
        self.method: Method = engine.method
        engine.labeller.embedder.embed(photo, engine.labeller.views)
        teacher = self.method.teacher
        self.coarse = teacher([teacher.prepare(photo)])[0] if teacher else None

    def warm_up(self) -> None:
        """Load the decoder, which the first click would otherwise wait for."""
        embeddings = self.engine.labeller.embedder.embed(self.photo, self.engine.labeller.views)
        if not self.engine.is_warm:
            self.engine.sam.decode(embeddings[:1], [Prompt(np.full((1, 2), 0.5))])
            self.engine.is_warm = True

    def label(
        self, sample: Sample, annotation: Annotation, work: Work, may_encode: Callable[[], bool]
    ) -> Shown:
        """What `label` would make of it; or a draft, if a window may not be encoded."""
        usual = self.method.labeller
        assert isinstance(usual, Labeller)
        embedder = Embedder(self.engine.sam.encoding_while(may_encode), usual.embedder.cache)
        labeller = replace(_Drafting(**vars(usual)), embedder=embedder)
        rng = np.random.default_rng([0, int(sample.key, 16)])
        result = labeller.label(self.photo, annotation, self.method.size, self.coarse, rng)
        rated = rate(result, self.engine.settings, self.engine.empty_share)
        found = outline(result, sample.size, sample.classes, rated.trust_by_guess)
        row = rated_row(sample, rated, found.area)
        return Shown(work, found, row, rated.uncertainty, bool(labeller.drafted))


@dataclass(frozen=True)
class _Drafting(Labeller):
    """An object whose window is not encoded makes do with the whole image. No other does."""

    drafted: list[Target] = field(default_factory=list)

    def guess(self, target: Target, interview: Interview) -> Guess | None:
        try:
            return super().guess(target, interview)
        except NotEncoded:
            self.drafted.append(target)
            return interview.ask(target)


def _inspected(sample: Sample) -> Sample | str:
    try:
        return sample.inspected()
    except (InputError, OSError) as error:
        return str(error)
