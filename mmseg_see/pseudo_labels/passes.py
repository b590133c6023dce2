"""Offers a pass's labels to the pool, and counts what became of them."""

from collections import Counter
from dataclasses import dataclass, field, fields

import numpy as np
import torch

from ..annotations import Sample
from ..evaluation.measures import label_iou
from .batches import Outcome
from .label import Label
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
    outcome: Outcome, store: LabelStore, rule: PoolRule, judge: Judge, truth: Sample | None = None
) -> Tally:
    """Eq. 5 for one image. ``truth`` carries its real mask, for the tally alone."""
    result, key = outcome.result, outcome.sample.key

    def standing_of(label: Label) -> Standing:
        accepted = judge.rate(label, result.coarse) is Verdict.ACCEPTED
        return Standing(accepted, Uncertainty.of(label, outcome.student))

    stored = [label for label in store.read(key) if label.size == result.label.size]
    new = quantise(result.label) if result.verdict.is_admissible else None
    labels, accepted, slot = rule.update(stored, new, standing_of, outcome.rng)
    store.write(key, labels, accepted)
    tally = Tally(
        Counter([result.verdict]),
        replaced=slot is not None and slot < len(stored),
        usable=any(accepted),
        filled=len(labels) / rule.size,
    )
    if truth is not None:
        used = [label for label, is_used in zip(labels, accepted, strict=True) if is_used]
        maps = {'label_iou': result.label, 'usable_iou': _mean(used), 'teacher_iou': result.coarse}
        real = truth.read_annotation().draw(result.label.size)
        for name, label in maps.items():
            if label is not None:
                tally.scored[name] = 1
                tally.iou[name] = label_iou(label.decided(), real)  # type: ignore[assignment]
    return tally


def _mean(labels: list[Label]) -> Label | None:
    if not labels:
        return None
    categories = range(1, 1 + max(int(label.classes.max()) for label in labels))
    shares = [np.mean([label.share_of(c) for label in labels], axis=0) for c in categories]
    return Label.of(torch.from_numpy(np.stack(shares)))
