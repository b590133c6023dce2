"""Variants of labelling that only the paper's Table VIII needs."""

from dataclasses import dataclass, replace

import numpy as np

from ..annotations import Annotation
from ..utils.images import Size
from .label import Label
from .labeller import Labelled
from .photo import Photo
from .prompts import Prompter
from .scene import Scene
from .verdict import Judge, Verdict


@dataclass(frozen=True)
class TeacherOnlyLabeller:
    """``sam=None``: the teacher's coarse mask is the label."""

    judge: Judge

    def prepare(self) -> None:
        """It has no weights to get."""

    def fetch(self, photo: Photo) -> None:
        """It needs nothing from the cache."""

    def label(
        self,
        photo: Photo,
        annotation: Annotation,
        size: Size,
        coarse: Label | None = None,
        rng: np.random.Generator | None = None,
    ) -> Labelled:
        scene = Scene(annotation, size)
        label = (coarse or Label.blank(size)).overruled(scene.known)
        verdict = Verdict.NO_PROMPT
        if coarse is not None:
            verdict = self.judge.refusal(coarse, scene.open_marks) or self.judge.rate(label, coarse)
        return Labelled(annotation, coarse, (), label, verdict)


@dataclass(frozen=True)
class PromptSchedule:
    """Uses the prompter's sets one at a time instead of together.

    Args:
        staged: Each set has an equal share of the run.
        compete: Each set offers the pool a label, from a pass of its own.
    """

    staged: bool = False
    compete: bool = False

    def first(self, prompter: Prompter) -> Prompter:
        """For the pass without a teacher."""
        return self.at(prompter, 0)[0] if self.staged else prompter

    def at(self, prompter: Prompter, progress: float) -> list[Prompter]:
        """One per pass, at a ``progress`` of 0 to 1 through the run."""
        apart = [replace(prompter, sets=[name]) for name in prompter.sets]
        if self.staged:
            return [apart[int(progress * len(apart))]]
        return apart if self.compete else [prompter]
