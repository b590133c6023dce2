"""Test-time augmentation that is right for one output channel too."""

import torch
from mmengine.model import BaseTTAModel
from mmengine.structures import PixelData
from mmseg.registry import MODELS
from mmseg.structures import SegDataSample
from mmseg.utils import SampleList

from ..logits import object_probability


@MODELS.register_module()
class SEETTAModel(BaseTTAModel):
    """Averages probabilities.

    ``SegTTAModel`` applies a second sigmoid to one-channel outputs, and leaves the last
    view's ``seg_logits`` in place, which ``ForegroundMetric`` would then score.
    """

    def merge_preds(self, data_samples_list: list[SampleList]) -> SampleList:
        return [self._merge(views) for views in data_samples_list]

    def _merge(self, views: SampleList) -> SegDataSample:
        maps = [object_probability(view.seg_logits.data) for view in views]
        probability = torch.stack(maps).mean(0, keepdim=True)
        threshold = self.module.decode_head.threshold or 0.5
        merged = views[0]
        merged.seg_logits = PixelData(data=probability)
        merged.pred_sem_seg = PixelData(data=(probability > threshold).long())
        return merged
