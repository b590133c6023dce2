"""Labels one image in memory, from its annotation and a teacher's map if there is one."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from ..annotations import BACKGROUND, UNLABELLED, Annotation, Supervision
from ..utils.images import Size
from .asking import Interview
from .close_ups import look_closely
from .embedder import Embedder
from .guesses import Guess, flatten, largest_first
from .label import Label
from .photo import Photo
from .prompts import Prompter
from .scene import Scene
from .selection import Selector
from .targets import Target, join_on_one_object, marked_targets, with_teacher
from .tracing import Tracer
from .verdict import Judge, Verdict
from .views import View
from .windows import Zoom


@dataclass(frozen=True, eq=False)
class Labelled:
    """The outcome for one image."""

    annotation: Annotation
    coarse: Label | None  # the teacher's
    guesses: Sequence[Guess]  # one per unfinished object; later ones lie on top
    label: Label  # all objects, overruled by the annotation
    verdict: Verdict

    @cached_property
    def known(self) -> np.ndarray:
        """What the annotation says, as a label map of the label's size."""
        return self.annotation.draw(self.label.size)

    def redrawn(self, size: Size) -> 'Labelled':
        """With its maps at another size, the label's outlines as sharp as SAM drew them."""
        label = flatten(self.guesses, size) if self.guesses else self.label.resized(size)
        label = label.overruled(self.annotation.draw(size))
        return replace(self, coarse=self.coarse and self.coarse.resized(size), label=label)


@dataclass(frozen=True)
class Labeller:
    """Prompts SAM for each object in each of ``views``, and judges the result.

    With ``zoom``, small objects get a closer look. With a ``tracer``, outlines that SAM
    cannot draw follow the image's colours.
    """

    embedder: Embedder
    views: Sequence[View]
    prompter: Prompter
    selector: Selector
    judge: Judge
    zoom: Zoom | None = None
    tracer: Tracer | None = None

    def prepare(self) -> None:
        """Before any thread fetches."""
        self.embedder.prepare()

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
        scene, rng = Scene(annotation, size, coarse), rng or np.random.default_rng(0)
        parts = self.embedder, self.views, self.prompter, self.selector
        interview = Interview(*parts, photo, scene, rng)
        targets = self._find_targets(interview)
        guesses = [x for x in (self.guess(target, interview) for target in targets) if x]
        if self.tracer is not None and guesses:
            guesses = self.tracer.retrace(guesses, photo, annotation)
        guesses = largest_first(guesses)
        raw = flatten(guesses, size)
        label, verdict = raw.overruled(scene.known), Verdict.NO_PROMPT
        if guesses:
            verdict = self.judge.refusal(raw, scene.open_marks) or self.judge.rate(label, coarse)
        return Labelled(annotation, coarse, guesses, label, verdict)

    def guess(self, target: Target, interview: Interview) -> Guess | None:
        """One object's mask, before it is traced and laid among the others."""
        if self.zoom is None or (self.tracer and self.tracer.sees_every_pixel(interview.photo)):
            return interview.ask(target)
        return look_closely(target, interview, self.zoom)

    def _find_targets(self, interview: Interview) -> list[Target]:
        # Marks that turn out to lie on one object say more together than apart.
        scene = interview.scene
        targets = marked_targets(scene)
        loose = Counter(target.category for target in targets if target.is_loose)
        apart = (interview.ask(x) for x in targets if x.is_loose and loose[x.category] > 1)
        masks = {x.target: x.share(scene.size).numpy() >= 0.5 for x in apart if x is not None}
        targets = join_on_one_object(targets, masks)
        return targets if scene.teacher is None else self._add_teacher(targets, scene)

    def _add_teacher(self, targets: list[Target], scene: Scene) -> list[Target]:
        assert scene.teacher is not None
        decided, marks = scene.teacher.decided(), scene.open_marks
        if self.prompter.corrects:  # a correction is no reason to drop what the teacher got right
            marks = scene.without_clicks_in(decided != BACKGROUND).open_marks.copy()
            for target in targets:
                if target.uncorrected is not target:
                    marks[target.marks & ~target.uncorrected.marks] = UNLABELLED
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
