"""A batch's supervision in one form, whatever kind each image has."""

from typing import NamedTuple

import torch
import torch.nn.functional as F
from mmseg.utils import SampleList
from torch import Tensor

from ...annotations import FOREGROUND, UNLABELLED
from ...pseudo_labels.store import FULL_VOTE
from ...pseudo_labels.uncertainty import pixel_weights


class Targets(NamedTuple):
    """Slot 0 holds each image's annotation, the others its accepted pseudo-labels."""

    labels: Tensor  # (N, slots, H, W) in 0..1
    weights: Tensor  # likewise; 0 where nothing is known, and in empty slots
    is_complete: Tensor  # (N,): the annotation is a full mask

    @classmethod
    def gather(cls, samples: SampleList, weigh_pixels: bool = True) -> 'Targets':
        given = torch.stack([sample.gt_sem_seg.data for sample in samples])
        height, width = given.shape[2:]
        pools = [s.pseudo_labels.data if 'pseudo_labels' in s else None for s in samples]
        slots = max((len(pool) for pool in pools if pool is not None), default=0)
        codes = given.new_full((len(samples), slots, height, width), UNLABELLED)
        for padded, pool in zip(codes, pools, strict=True):
            if pool is not None:  # the data preprocessor pads below and to the right
                padded[: len(pool), : pool.shape[1], : pool.shape[2]] = pool

        shares = torch.arange(FULL_VOTE + 1, device=given.device) / FULL_VOTE
        weights = pixel_weights(shares) if weigh_pixels else torch.ones_like(shares)
        label_of, weight_of = (F.pad(x, (0, 1)) for x in (shares, weights))
        # Data sets other than ours hold full masks.
        is_complete = [sample.get('has_mask', True) for sample in samples]
        return cls(
            torch.cat([(given == FOREGROUND).float(), label_of[codes]], dim=1),
            torch.cat([(given != UNLABELLED).float(), weight_of[codes]], dim=1),
            torch.tensor(is_complete).to(given.device, non_blocking=True),
        )
