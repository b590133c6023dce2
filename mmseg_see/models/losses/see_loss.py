"""The losses of Eq. 17 and 19."""

from collections.abc import Sequence

import torch
import torch.nn.functional as F
from mmseg.registry import MODELS
from torch import Tensor, nn

from ..layers import resize_to
from ..logits import object_logits
from .targets import Targets


@MODELS.register_module()
class SEELoss(nn.Module):
    """Partial cross-entropy on sparse marks; BCE plus IoU on masks and pseudo-labels.

    Of several outputs, the finest has weight 1 and each coarser one half the next.

    Args:
        pseudo_weight: Of the mean over an image's accepted labels. The paper sums
            over its three.
        sparse_weight: Of the partial cross-entropy.
        weigh_pixels: Weigh a pseudo-label's pixels by their certainty (Eq. 8).
    """

    takes_levels = True

    def __init__(
        self, pseudo_weight: float = 1.0, sparse_weight: float = 1.0, weigh_pixels: bool = True
    ) -> None:
        super().__init__()
        self.pseudo_weight = pseudo_weight
        self.sparse_weight = sparse_weight
        self.weigh_pixels = weigh_pixels

    def forward(
        self, outputs: Sequence[Tensor], targets: Targets, align_corners: bool = False
    ) -> dict[str, Tensor]:
        """``outputs`` are (N, 1 or 2, h, w) logits, coarse to fine."""
        size = targets.labels.shape[2:]
        with torch.autocast(targets.labels.device.type, enabled=False):
            levels = [
                resize_to(object_logits(x.float())[:, None], size, align_corners) for x in outputs
            ]
            logits = torch.cat(levels, dim=1).flatten(2)
            weights = targets.weights.flatten(2)
            bce, iou = weighted_sums(logits, targets.labels.flatten(2), weights)
            level_weights = 0.5 ** torch.arange(len(outputs), device=logits.device).flip(0)
            bce, iou = bce @ level_weights, iou @ level_weights  # (N, slots)

        mass = weights.sum(2)
        dense = bce / mass.clamp(min=1e-6) + iou
        complete, filled = targets.is_complete, mass[:, 1:] > 0
        per_image = _mean_where(dense[:, 1:], filled, dim=1)
        sparse = (bce[:, 0] * ~complete).sum() / (mass[:, 0] * ~complete).sum().clamp(min=1)
        return {
            'loss_sparse': self.sparse_weight * sparse,
            'loss_mask': _mean_where(dense[:, 0], complete),
            'loss_pseudo': self.pseudo_weight * _mean_where(per_image, filled.any(1)),
        }


def weighted_sums(logits: Tensor, labels: Tensor, weights: Tensor) -> tuple[Tensor, Tensor]:
    """Summed BCE and soft IoU loss of every output against every label.

    Both are linear in the label, so all pairs come from three matrix products.

    Args:
        logits: (N, outputs, pixels).
        labels: (N, slots, pixels).
        weights: (N, slots, pixels).

    Returns:
        Two of (N, slots, outputs).
    """
    on_object = weights * labels
    # The logits stay on the left, or their gradient would come back transposed, and slowly.
    bce = F.softplus(logits) @ weights.mT - logits @ on_object.mT
    shared, predicted = (logits.sigmoid() @ torch.cat([on_object, weights], 1).mT).chunk(2, 2)
    union = predicted + on_object.sum(2)[:, None] - shared
    return bce.mT, (1 - (shared + 1) / (union + 1)).mT


def _mean_where(values: Tensor, chosen: Tensor, dim: int = 0) -> Tensor:
    """0 if nothing is chosen, yet still in the graph, so that ranks stay in step."""
    return (values * chosen).sum(dim) / chosen.sum(dim).clamp(min=1)
