"""Asks SAM about one object: in the whole image, or in a window of it."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np
import torch
import torch.nn.functional as F

from ..annotations import BACKGROUND
from ..annotations.record import box_window, to_pixels
from ..sam import Embedding, Prompt
from . import windows
from .corrections import corrected
from .embedder import Embedder
from .guesses import Guess
from .label import Label
from .photo import Photo
from .prompts import Prompter
from .scene import Scene
from .selection import Choice, Evidence, Selector, smoothed
from .targets import Target
from .trimming import within_fences, without_lookalikes
from .views import View


@dataclass
class Interview:
    """All questions about one image, which share its embeddings."""

    embedder: Embedder
    views: Sequence[View]
    prompter: Prompter
    selector: Selector
    photo: Photo
    scene: Scene
    rng: np.random.Generator
    opened: list[tuple[np.ndarray, Photo]] = field(default_factory=list)  # windows so far
    _answers: dict[Target, Guess | None] = field(default_factory=dict)
    _embeddings: list[Embedding] = field(default_factory=list)

    def ask(self, target: Target) -> Guess | None:
        """In the whole image; None if there is nothing to prompt with."""
        if target not in self._answers:
            self._embeddings = self._embeddings or self.embedder.embed(self.photo, self.views)
            self._answers[target] = self._decode(target, self.scene, self.views, self._embeddings)
        return self._answers[target]

    def ask_within(self, window: np.ndarray, target: Target, guide: Guess | None) -> Guess | None:
        """In one view of the window. ``guide``, an earlier answer, acts as the teacher."""
        size = self.scene.size
        scene = Scene(windows.crop_annotation(self.scene.annotation, window), size)
        nearby = windows.resample(target.strokes, windows.WHOLE, window, size) > 0
        close = Target(
            target.category,
            windows.inside(target.clicks, window),
            nearby & (scene.annotation.draw_regions(size) == target.category),
            None if target.box is None else windows.into(target.box, window).clip(0, 1),
        )
        if guide is not None:
            belief = windows.resample(guide.belief, guide.window, window, size)
            classes = torch.full(size, target.category, dtype=torch.uint8)
            scene = replace(scene, teacher=Label(torch.from_numpy(belief), classes))
            close = replace(close, region=belief >= 0.5 if (belief >= 0.5).any() else None)
        views = [View()]
        embeddings = self.embedder.embed(self._open(window), views)
        found = self._decode(close, scene, views, embeddings, is_close_up=True)
        return found and replace(found, target=target, window=window)

    def _open(self, window: np.ndarray) -> Photo:
        for known, part in self.opened:
            if np.array_equal(known, window):
                return part
        self.opened.append((window, self.photo.part(box_window(window, self.photo.size))))
        return self.opened[-1][1]

    def _decode(
        self,
        target: Target,
        scene: Scene,
        views: Sequence[View],
        embeddings: list[Embedding],
        is_close_up: bool = False,
    ) -> Guess | None:
        first, first_scene = target, scene
        if self.prompter.corrects:
            first, first_scene = target.uncorrected, scene.without_clicks_in(target.vicinity)
        if not (prompts := self.prompter(first, first_scene, self.rng)):
            return None
        logits, scores = self._answer(prompts, views, embeddings)
        crowd = len(scene.annotation.clicks) / len(target.clicks) if len(first.clicks) else 1
        evidence = _evidence(first, first_scene, logits)._replace(
            is_close_up=is_close_up, crowd=max(1, crowd)
        )
        choice = self.selector(logits, scores, prompts, evidence)
        guess = Guess(target, prompts, Choice(*(part.cpu() for part in choice)))
        if self.selector.rule == 'agreement':  # the paper takes SAM's masks as they are
            guess = within_fences(without_lookalikes(guess, scene), scene)
        if not self.prompter.corrects:
            return guess

        def ask(prompt: Prompt) -> np.ndarray:
            logits, _ = self._answer([prompt], views[:1], embeddings[:1])
            return smoothed(logits[0])[0, 0].cpu().numpy()

        marks = Prompt(self.prompter.marked_points(first), box=first.box)
        return corrected(
            guess, marks, Prompt(target.clicks, scene.annotation.background_clicks), ask
        )

    def _answer(
        self, prompts: Sequence[Prompt], views: Sequence[View], embeddings: list[Embedding]
    ) -> tuple[torch.Tensor, torch.Tensor]:
        """Upright logits (views, prompts, 4, s, s), and their scores."""
        # Prompt by prompt, so that a batch holds prompts of one length and little padding.
        answers = self.embedder.model.decode(
            embeddings * len(prompts),
            [view.apply_to_prompt(prompt) for prompt in prompts for view in views],
        )
        logits, scores = (x.unflatten(0, (-1, len(views))).transpose(0, 1) for x in answers)
        return torch.stack([view.undo(x) for view, x in zip(views, logits, strict=True)]), scores


def _evidence(target: Target, scene: Scene, like: torch.Tensor) -> Evidence:
    # The background and the other classes count alike, however many pixels each marks.
    against = [scene.known == BACKGROUND, scene.rivals_of(target.category)]
    if target.box is not None:
        against[0] = against[0] | ~target.box_mask
    negatives = sum(marks / np.float32(max(1, marks.sum())) for marks in against)
    maps = [m for m in (target.marks, negatives, target.region) if m is not None]
    stacked = torch.from_numpy(np.stack(maps, dtype=np.float32)).to(like.device)
    side = like.shape[-1]
    marks, elsewhere, *region = F.adaptive_avg_pool2d(stacked, side)
    clicks = [
        (*pixel, on_object)
        for on_object, points in enumerate((scene.annotation.background_clicks, target.clicks))
        for pixel in to_pixels(points, (side, side)).tolist()
    ]
    return Evidence(marks, elsewhere, region[0] if region else None, torch.tensor(clicks))
