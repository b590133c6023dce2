"""From a head's logits to a class map."""

from torch import Tensor

from ...utils.logits import object_probability


def decide(seg_logits: Tensor) -> Tensor:
    """(C, H, W) -> (1, H, W), as ``predict`` decides: object or not, then which class.

    MMSeg's argmax would lose an object whose probability is split between classes.
    """
    return (seg_logits[1:].argmax(0, keepdim=True) + 1) * (object_probability(seg_logits) > 0.5)
