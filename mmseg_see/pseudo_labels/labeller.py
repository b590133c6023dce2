"""From images and annotations, and a teacher if there is one, to pseudo-labels."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from ..annotations import BACKGROUND, Annotation, Sample
from ..sam import Embedding, EmbeddingCache, Prompt, Sam
from ..sam.cache import PackedEmbedding
from ..utils.images import Size
from ..utils.progress import chunks, map_ahead
from .embedder import Embedder
from .fusion import Predictor, fuse_views, network_inputs, vote_share
from .objects import Target
from .prompts import Prompter
from .selection import Choice, Evidence, Selector
from .verdict import Judge, Verdict, overrule
from .views import View, Views


@dataclass(frozen=True)
class Round:
    """One pass over the images."""

    size: Size  # of the labels, which is the networks' input size too
    teacher: Predictor | None = None
    student: Predictor | None = None  # for U_d
    seed: Sequence[int] = (0,)
    progress: float = 0.0  # through the training run, 0 to 1
    sets: Sequence[str] | None = None  # in place of the prompter's own


@dataclass
class Labelled:
    """The outcome for one image. Maps are (H, W) on the CPU."""

    sample: Sample
    annotation: Annotation
    rng: np.random.Generator  # its own, so batching and sharding change nothing
    coarse: Tensor | None = None  # the teacher's vote share
    student: Tensor | None = None  # the student's probability
    prompts: list[Prompt] = field(default_factory=list)
    choices: list[Choice] = field(default_factory=list)  # per object, on SAM's device
    label: Tensor = field(default_factory=lambda: torch.empty(0))  # SAM's vote share
    verdict: Verdict = Verdict.NO_PROMPT


class _Loaded(NamedTuple):
    result: Labelled
    inputs: dict[float, Tensor]
    cached: list[PackedEmbedding | None]


class Labeller:
    """Every argument holds the settings of the class it is named after.

    Args:
        sam: ``Sam``. With None, the teacher's coarse mask is the label.
        cache: ``EmbeddingCache``.
        teacher_views: ``Views`` for the teacher.
        sam_views: ``Views`` for SAM.
        prompter: ``Prompter``.
        selector: ``Selector``.
        judge: ``Judge``.
    """

    def __init__(
        self,
        sam: dict[str, Any] | None,
        cache: dict[str, Any] | None = None,
        teacher_views: dict[str, Any] | None = None,
        sam_views: dict[str, Any] | None = None,
        prompter: dict[str, Any] | None = None,
        selector: dict[str, Any] | None = None,
        judge: dict[str, Any] | None = None,
    ) -> None:
        self.embedder = None
        if sam is not None:
            self.embedder = Embedder(Sam(**sam), EmbeddingCache(**cache or {}))
        self.teacher_views = Views(**teacher_views or {})
        self.sam_views = Views(**sam_views or {})
        self.prompter = Prompter(**prompter or {})
        self.selector = Selector(**selector or {})
        self.judge = Judge(**judge or {})

    def label(self, samples: Sequence[Sample], round_: Round) -> Iterator[Labelled]:
        """Label the samples in order, holding only a few in memory."""
        rng = np.random.default_rng(round_.seed)
        teacher_views, sam_views = (self.teacher_views.draw(rng), self.sam_views.draw(rng))
        on_gpu = self.embedder is not None and self.embedder.sam.device.type == 'cuda'
        batch_size = 16 if on_gpu else 4
        if self.embedder is not None and samples:
            self.embedder.prepare()
        load = partial(self._load, round_=round_, views=sam_views)
        loaded = map_ahead(load, samples, ahead=batch_size)
        for batch in chunks(samples, batch_size):
            items = [next(loaded) for _ in batch]
            self._run_networks(items, round_, teacher_views)
            for result, label in zip(items, self._fuse(items, round_, sam_views), strict=True):
                yield self._conclude(result.result, label)
        if self.embedder is not None:
            self.embedder.sam.release_encoder()

    def _load(self, sample: Sample, round_: Round, views: Sequence[View]) -> _Loaded:
        rng = np.random.default_rng([*round_.seed, int(sample.key, 16)])
        inputs = {}
        if round_.teacher or round_.student:
            scales = self.teacher_views.scales
            inputs = network_inputs(sample.read_image(), round_.size, scales)
        cached = self.embedder.fetch(sample.digest, views) if self.embedder else []
        return _Loaded(Labelled(sample, sample.read_annotation(), rng), inputs, cached)

    @staticmethod
    def _run_networks(items: list[_Loaded], round_: Round, views: Sequence[View]) -> None:
        inputs = [item.inputs for item in items]
        if round_.teacher is not None:
            coarse = fuse_views(round_.teacher, inputs, views).cpu()
            for item, mask in zip(items, coarse, strict=True):
                item.result.coarse = mask
        if round_.student is not None:
            logits = round_.student(torch.stack([scaled[1.0] for scaled in inputs]))
            for item, mask in zip(items, logits.sigmoid().cpu(), strict=True):
                item.result.student = mask

    def _fuse(self, items: list[_Loaded], round_: Round, views: Sequence[View]) -> Tensor:
        """Eq. 3 for a batch. Results leave the device once, at the end."""
        blank = torch.zeros(round_.size)
        if self.embedder is None:
            return torch.stack(
                [blank if i.result.coarse is None else i.result.coarse for i in items]
            )
        labels = blank.to(self.embedder.sam.device).repeat(len(items), 1, 1)
        for label, item in zip(labels, items, strict=True):
            if (share := self._ask_sam(item, round_, views)) is not None:
                label.copy_(share)
        return labels.cpu()

    def _ask_sam(self, item: _Loaded, round_: Round, views: Sequence[View]) -> Tensor | None:
        """One image's vote share. Its prompts and choices go into its result."""
        assert self.embedder is not None
        result, size = item.result, round_.size
        # A teacher that gets the annotation wrong would only mislead SAM.
        marks = torch.from_numpy(result.annotation.draw_marks(size))
        coarse = None
        if result.coarse is not None and not self.judge.admit(result.coarse, marks):
            coarse = result.coarse.numpy()
        prompter = replace(self.prompter, sets=round_.sets or self.prompter.sets)
        prompt = partial(prompter, result.annotation, size, coarse, result.rng, round_.progress)
        if not (prompted := prompt()):
            return None
        sample = result.sample
        embeddings = self.embedder.complete(sample.digest, views, item.cached, sample.read_image)
        background = result.annotation.draw(size) == BACKGROUND

        def answer(objects: list[tuple[Target, list[Prompt]]]) -> Tensor:
            result.prompts = [prompt for _, prompts in objects for prompt in prompts]
            result.choices = [self._segment(*x, background, embeddings, views) for x in objects]
            return torch.cat([vote_share(c.votes[None], size) for c in result.choices]).amax(0)

        label = answer(prompted)
        if coarse is None and len(prompted) > 1:
            # Marks that turn out to lie on one object say more together than apart.
            joined = prompt(links=(label >= 0.5).cpu().numpy())
            if len(joined) < len(prompted):
                label = answer(joined)
        return label

    def _segment(
        self,
        target: Target,
        prompts: list[Prompt],
        background: np.ndarray,
        embeddings: list[Embedding],
        views: Sequence[View],
    ) -> Choice:
        """SAM's masks of one object, upright."""
        assert self.embedder is not None
        # Prompt by prompt, so that a batch holds prompts of one length and little padding.
        answers = self.embedder.sam.decode(
            embeddings * len(prompts),
            [view.apply_to_prompt(prompt) for prompt in prompts for view in views],
        )
        logits, scores = (x.unflatten(0, (-1, len(views))).transpose(0, 1) for x in answers)
        parts = zip(views, logits, strict=True)
        logits = torch.stack([view.undo(part) for view, part in parts])
        maps = [m for m in (target.marks, background, target.region) if m is not None]
        stacked = torch.from_numpy(np.stack(maps)).to(logits.device, non_blocking=True)
        marks, negatives, *region = F.adaptive_avg_pool2d(stacked.float(), logits.shape[-1])
        evidence = Evidence(marks, negatives, region[0] if region else None)
        return self.selector(logits, scores, prompts, evidence)

    def _conclude(self, result: Labelled, raw: Tensor) -> Labelled:
        size = raw.shape[0], raw.shape[1]
        result.label = overrule(raw, torch.from_numpy(result.annotation.draw(size)))
        if result.prompts or (self.embedder is None and result.coarse is not None):
            marks = torch.from_numpy(result.annotation.draw_marks(size))
            refusal = self.judge.admit(raw, marks)
            result.verdict = refusal or self.judge.rate(result.label, result.coarse)
        return result
