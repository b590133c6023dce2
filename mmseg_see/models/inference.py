"""A segmentor frozen for speed, as labelling and prediction use it."""

import copy
from collections.abc import Callable
from itertools import pairwise

import torch
from mmcv.cnn import ConvModule
from mmseg.models import EncoderDecoder, SegDataPreProcessor
from mmseg.models.backbones import resnet
from torch import Tensor, nn
from torch.nn.utils.fusion import fuse_conv_bn_eval

from ..sam.layers import speed_up_linears
from ..utils import hardware
from ..utils.logits import class_logits
from .layers import resize_to
from .tiling import Tiling

CPU_BATCH_PIXELS = 4 * 352**2


class FrozenSegmentor(nn.Module):
    """A copy that maps RGB images (N, 3, H, W) in 0..255 to class logits (N, K, H, W).

    It works in tiles if the segmentor's ``test_cfg.mode`` is 'slide'.
    """

    mean: Tensor
    std: Tensor

    def __init__(
        self, segmentor: EncoderDecoder, preprocessor: SegDataPreProcessor, precision: str = 'auto'
    ) -> None:
        super().__init__()
        device = next(segmentor.parameters()).device
        self.precision = hardware.resolve_precision(precision, device)
        self.tiling = Tiling.of(segmentor.test_cfg)
        self.segmentor = copy.deepcopy(segmentor).requires_grad_(False)
        self.segmentor.eval()
        fold_batch_norms(self.segmentor)
        self.segmentor.to(memory_format=torch.channels_last)
        speed_up_linears(self.segmentor.backbone, getattr(torch, self.precision))
        # MMSeg loads BGR, so a preprocessor that swaps nothing was trained on BGR.
        swaps = ('channel_conversion', '_channel_conversion')  # upstream's name, and OneDL's
        self.takes_bgr = not any(getattr(preprocessor, name, False) for name in swaps)
        for name, default in (('mean', 0.0), ('std', 1.0)):
            value = getattr(preprocessor, name, torch.tensor(default))
            self.register_buffer(name, value.to(device), persistent=False)

    def forward(self, images: Tensor) -> Tensor:
        return self._in_batches(self.logits, images)

    def inference(self, inputs: Tensor) -> Tensor:
        """As ``EncoderDecoder.inference``: from normalised inputs to all the head's channels."""
        return self._in_batches(lambda batch: self._resized(self._output(batch), batch), inputs)

    def logits(self, images: Tensor) -> Tensor:
        """One pass, without tiles."""
        inputs = ((images.flip(1) if self.takes_bgr else images) - self.mean) / self.std
        return self._resized(class_logits(self._output(inputs)), images)

    def _output(self, inputs: Tensor) -> Tensor:
        return self.segmentor(inputs.contiguous(memory_format=torch.channels_last)).float()

    def _resized(self, maps: Tensor, like: Tensor) -> Tensor:
        return resize_to(maps, like.shape[2:], self.segmentor.align_corners)

    def _in_batches(self, network: Callable[[Tensor], Tensor], images: Tensor) -> Tensor:
        device = self.mean.device
        height, width = self.tiling.size if self.tiling else images.shape[2:]
        on_cpu = max(1, CPU_BATCH_PIXELS // (height * width))
        count = hardware.batch_that_fits(device, 1000 * height * width, on_cpu)
        with torch.no_grad(), hardware.autocast(self.precision, device):
            if self.tiling:
                return self.tiling.blend(network, images.to(device), count)
            return torch.cat([network(batch.to(device)) for batch in images.split(count)])


def fold_batch_norms(model: nn.Module) -> None:
    """Fold each batch norm that is known to follow a convolution into it.

    ``mmcv.cnn.fuse_conv_bn`` guesses pairs from the order of attributes, which is
    wrong for pre-activation networks.
    """
    for module in list(model.modules()):
        for conv_name, norm_name in _conv_norm_pairs(module):
            conv, norm = getattr(module, conv_name), getattr(module, norm_name)
            if isinstance(conv, nn.Conv2d) and type(norm) in (nn.BatchNorm2d, nn.SyncBatchNorm):
                setattr(module, conv_name, fuse_conv_bn_eval(conv, norm))
                setattr(module, norm_name, nn.Identity())


def _conv_norm_pairs(module: nn.Module) -> list[tuple[str, str]]:
    if isinstance(module, ConvModule):
        follows = module.with_norm and module.order[:2] == ('conv', 'norm')
        return [('conv', module.norm_name)] if follows else []
    if isinstance(module, nn.Sequential):
        names = [name for name, _ in module.named_children()]
        return list(pairwise(names))
    if type(module) in (resnet.ResNet, resnet.BasicBlock, resnet.Bottleneck):
        norms = {f'conv{i}': getattr(module, f'norm{i}_name', None) for i in (1, 2, 3)}
        has_plugins = getattr(module, 'with_plugins', False)
        return [(c, n) for c, n in norms.items() if n and not has_plugins]
    return []
