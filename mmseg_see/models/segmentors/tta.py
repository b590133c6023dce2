"""Test-time augmentation that is right for one output channel too."""

import torch
from mmengine.model import BaseTTAModel
from mmengine.structures import PixelData
from mmseg.registry import MODELS
from mmseg.structures import SegDataSample
from mmseg.utils import SampleList

from .decision import decide
from .see import SEE


@MODELS.register_module()
class SEETTAModel(BaseTTAModel):
    """Averages probabilities.

    ``SegTTAModel`` applies a second sigmoid to one-channel outputs, and leaves the last
    view's ``seg_logits`` in place, which ``ForegroundMetric`` would then score.
    """

    def merge_preds(self, data_samples_list: list[SampleList]) -> SampleList:
        return [self._merge(views) for views in data_samples_list]

    def _merge(self, views: SampleList) -> SegDataSample:
        merged, outputs = views[0], torch.stack([view.seg_logits.data for view in views])
        if outputs.shape[1] == 1:  # already probabilities
            mean = outputs.mean(0)
            classes = (mean > self.module.decode_head.threshold).long()
        else:
            mean = outputs.softmax(1).mean(0).log()
            classes = decide(mean) if isinstance(self.module, SEE) else mean.argmax(0, True)
        merged.seg_logits = PixelData(data=mean)
        merged.pred_sem_seg = PixelData(data=classes)
        return merged
