"""One reading of one- and two-channel outputs."""

from torch import Tensor


def object_logits(logits: Tensor) -> Tensor:
    """(N, 1 or 2, H, W) -> (N, H, W), whose sigmoid is the object's probability."""
    return logits[:, 0] if logits.shape[1] == 1 else logits[:, 1] - logits[:, 0]


def object_probability(seg_logits: Tensor) -> Tensor:
    """(H, W) from a prediction's ``seg_logits``.

    With one channel, MMSeg has already applied the sigmoid.
    """
    return seg_logits[0] if len(seg_logits) == 1 else seg_logits.float().softmax(0)[1]
