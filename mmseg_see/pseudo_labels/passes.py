"""Offers a pass's labels to the pool, and counts what became of them."""

from collections import Counter
from dataclasses import dataclass, field, fields

import torch
from torch import Tensor

from ..annotations import Sample
from ..evaluation.measures import mask_iou
from ..utils.images import resize_labels
from .labeller import Labelled
from .pool import PoolRule, Standing
from .store import LabelStore, quantise
from .uncertainty import Uncertainty
from .verdict import Judge, Verdict


@dataclass
class Tally:
    """Sums over images; tallies add up."""

    verdicts: Counter[Verdict] = field(default_factory=Counter)
    replaced: int = 0  # new labels that took an old one's slot
    usable: int = 0  # images with an accepted label in the pool
    filled: float = 0  # the share of their slots in use
    scored: Counter[str] = field(default_factory=Counter)
    iou: Counter[str] = field(default_factory=Counter)

    def __add__(self, other: 'Tally') -> 'Tally':
        return Tally(*(getattr(self, f.name) + getattr(other, f.name) for f in fields(self)))

    def figures(self) -> dict[str, float]:
        images = max(1, self.verdicts.total())
        accepted = self.verdicts[Verdict.ACCEPTED] / images
        return {
            'accepted': accepted,
            'rejected': 1 - accepted,
            'replaced': self.replaced / images,
            'usable': self.usable / images,
            'pool_filled': self.filled / images,
            **{name: self.iou[name] / count for name, count in self.scored.items()},
        }

    def reasons(self) -> str:
        return '; '.join(f'for {n} images {v.value}' for v, n in self.verdicts.most_common())


def refresh_pool(
    result: Labelled, store: LabelStore, rule: PoolRule, judge: Judge, truth: Sample | None = None
) -> Tally:
    """Eq. 5 for one image. ``truth`` carries its real mask, for the tally alone."""

    def standing_of(label: Tensor) -> Standing:
        accepted = judge.rate(label, result.coarse) is Verdict.ACCEPTED
        return Standing(accepted, Uncertainty.of(label, result.student))

    stored = [x for x in store.read(result.sample.key) if x.shape == result.label.shape]
    new = quantise(result.label) if result.verdict.is_admissible else None
    labels, accepted, slot = rule.update(stored, new, standing_of, result.rng)
    if labels:
        store.write(result.sample.key, labels, accepted)
    tally = Tally(
        Counter([result.verdict]),
        replaced=slot is not None and slot < len(stored),
        usable=any(accepted),
        filled=len(labels) / rule.size,
    )
    if truth is not None and (mask := truth.read_annotation().mask) is not None:
        mask = resize_labels(mask, (result.label.shape[0], result.label.shape[1]))
        used = [label for label, is_used in zip(labels, accepted, strict=True) if is_used]
        maps = {
            'label_iou': result.label,
            'usable_iou': torch.stack(used).mean(0) if used else None,
            'teacher_iou': result.coarse,
        }
        for name, share in maps.items():
            if share is not None:
                tally.scored[name] = 1
                tally.iou[name] = mask_iou(share.numpy() >= 0.5, mask)  # type: ignore[assignment]
    return tally
