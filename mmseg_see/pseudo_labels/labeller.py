"""Labels one image in memory, from its annotation and a teacher's map if there is one."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
import torch.nn.functional as F

from ..annotations import BACKGROUND, UNLABELLED, Annotation, Supervision
from ..sam import Embedding
from ..utils.images import Size
from .embedder import Embedder
from .guesses import Guess, flatten, largest_first
from .label import Label
from .photo import Photo
from .prompts import Prompter
from .scene import Scene
from .selection import Choice, Evidence, Selector
from .targets import Target, join_on_one_object, marked_targets, with_teacher
from .verdict import Judge, Verdict
from .views import View


@dataclass(frozen=True, eq=False)
class Labelled:
    """The outcome for one image."""

    annotation: Annotation
    coarse: Label | None  # the teacher's
    guesses: Sequence[Guess]  # one per unfinished object; later ones lie on top
    label: Label  # all objects, overruled by the annotation
    verdict: Verdict


@dataclass(frozen=True)
class Labeller:
    """Prompts SAM for each object in each of ``views``, and judges the result."""

    embedder: Embedder
    views: Sequence[View]
    prompter: Prompter
    selector: Selector
    judge: Judge

    def fetch(self, photo: Photo) -> None:
        """Read what the cache has of the photo. A thread may do this ahead."""
        self.embedder.fetch(photo, self.views)

    def label(
        self,
        photo: Photo,
        annotation: Annotation,
        size: Size,
        coarse: Label | None = None,
        rng: np.random.Generator | None = None,
    ) -> Labelled:
        """``size`` is that of the label and of ``coarse``, the teacher's map."""
        scene = Scene(annotation, size, coarse)
        guesses = largest_first(self._guess_all(photo, scene, rng or np.random.default_rng(0)))
        raw = flatten([(guess.target.category, guess.share(size)) for guess in guesses], size)
        label = raw.overruled(scene.known)
        verdict = Verdict.NO_PROMPT
        if guesses:
            refusal = self.judge.refusal(raw, scene.open_marks)
            verdict = refusal or self.judge.rate(label, coarse)
        return Labelled(annotation, coarse, guesses, label, verdict)

    def _guess_all(self, photo: Photo, scene: Scene, rng: np.random.Generator) -> list[Guess]:
        embeddings: list[Embedding] = []
        guesses: dict[Target, Guess | None] = {}

        def guess(target: Target) -> Guess | None:
            if target not in guesses:
                embeddings[:] = embeddings or self.embedder.embed(photo, self.views)
                guesses[target] = self._ask_sam(target, scene, embeddings, rng)
            return guesses[target]

        # Marks that turn out to lie on one object say more together than apart.
        targets = marked_targets(scene)
        loose = Counter(target.category for target in targets if target.is_loose)
        apart = (guess(x) for x in targets if x.is_loose and loose[x.category] > 1)
        masks = {x.target: x.share(scene.size).numpy() >= 0.5 for x in apart if x is not None}
        targets = join_on_one_object(targets, masks)
        if scene.teacher is not None:
            targets = self._add_teacher(targets, scene)
        return [found for found in map(guess, targets) if found is not None]

    def _add_teacher(self, targets: list[Target], scene: Scene) -> list[Target]:
        assert scene.teacher is not None
        decided, marks = scene.teacher.decided(), scene.open_marks
        is_marked = scene.annotation.supervision is not Supervision.NONE
        most = 0 if self.prompter.only_marked and is_marked else self.prompter.max_objects
        seen = set(np.unique(decided).tolist()) - {BACKGROUND}
        taught = [target for target in targets if target.category not in seen]
        for category in sorted(seen):
            ours = [target for target in targets if target.category == category]
            own_marks = np.where(marks == UNLABELLED, marks, marks == category)
            # A teacher that gets the marks wrong would only mislead SAM.
            if self.judge.obeys(decided == category, own_marks):
                ours = with_teacher(ours, scene, category, self.prompter.min_area, most)
            taught += ours
        return taught

    def _ask_sam(
        self, target: Target, scene: Scene, embeddings: list[Embedding], rng: np.random.Generator
    ) -> Guess | None:
        if not (prompts := self.prompter(target, scene, rng)):
            return None
        # Prompt by prompt, so that a batch holds prompts of one length and little padding.
        answers = self.embedder.sam.decode(
            embeddings * len(prompts),
            [view.apply_to_prompt(prompt) for prompt in prompts for view in self.views],
        )
        logits, scores = (x.unflatten(0, (-1, len(self.views))).transpose(0, 1) for x in answers)
        upright = torch.stack([view.undo(x) for view, x in zip(self.views, logits, strict=True)])
        choice = self.selector(upright, scores, prompts, _evidence(target, scene, upright))
        return Guess(target, prompts, Choice(*(part.cpu() for part in choice)))


def _evidence(target: Target, scene: Scene, like: torch.Tensor) -> Evidence:
    # The background and the other classes count alike, however many pixels each marks.
    against = [scene.known == BACKGROUND, scene.rivals_of(target.category)]
    negatives = sum(marks / np.float32(max(1, marks.sum())) for marks in against)
    maps = [m for m in (target.marks, negatives, target.region) if m is not None]
    stacked = torch.from_numpy(np.stack(maps, dtype=np.float32)).to(like.device)
    marks, elsewhere, *region = F.adaptive_avg_pool2d(stacked, like.shape[-1])
    return Evidence(marks, elsewhere, region[0] if region else None)
