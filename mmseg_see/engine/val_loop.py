"""Validation and testing with the inference of ``predict``."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from typing import Any

from mmengine.runner import TestLoop, ValLoop
from mmseg.models import EncoderDecoder
from mmseg.models.decode_heads.decode_head import BaseDecodeHead
from mmseg.registry import LOOPS
from torch import nn

from ..models.inference import FrozenSegmentor
from ..models.segmentors.see import SEE


@LOOPS.register_module()
class OptionalValLoop(ValLoop):
    """Skipped without a validation split: the test sets must not stand in for it.

    Args:
        precision: 'auto', 'float32' or 'bfloat16'.
    """

    def __init__(self, *args: Any, precision: str = 'auto', **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.precision = precision

    def run(self) -> dict[str, float]:
        if not len(self.dataloader.dataset):
            return {}
        with _frozen_inference(self):
            return super().run()


@LOOPS.register_module()
class FrozenTestLoop(TestLoop):
    """``precision`` is 'auto', 'float32' or 'bfloat16'."""

    def __init__(self, *args: Any, precision: str = 'auto', **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.precision = precision

    def run(self) -> dict[str, float]:
        with _frozen_inference(self):
            return super().run()


@contextmanager
def _frozen_inference(loop: OptionalValLoop | FrozenTestLoop) -> Iterator[None]:
    """Replace only the step from inputs to logits, so wrappers, hooks and metrics see no change."""
    model = loop.runner.model
    while hasattr(model, 'module'):  # wrapped for several ranks, or for TTA
        model = model.module
    segmentor = model.predictor if isinstance(model, SEE) else model
    if loop.fp16 or not _predicts_plainly(segmentor):
        yield
        return

    @cache  # at the first batch: until then a hook may swap the weights, as EMAHook does
    def frozen() -> FrozenSegmentor:
        return FrozenSegmentor(segmentor, model.data_preprocessor, loop.precision)

    vars(segmentor)['inference'] = lambda inputs, _: frozen().inference(inputs)
    try:
        yield
    finally:
        del segmentor.inference
        frozen.cache_clear()


def _predicts_plainly(segmentor: nn.Module) -> bool:
    """Cascades and heads of queries do more than resize their output."""
    return type(segmentor) is EncoderDecoder and all(
        getattr(type(segmentor.decode_head), name, None) is getattr(BaseDecodeHead, name)
        for name in ('predict', 'predict_by_feat')
    )
