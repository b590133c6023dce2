"""The networks that go into ONNX: RGB uint8 (N, H, W, 3) in, (N, H, W) maps out."""

from typing import no_type_check

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from ..utils.input_size import MIN_INPUT_SIDE, InputSize
from ..utils.logits import object_log_odds
from .inference import FrozenSegmentor
from .tiling import lay_tiles, mirror_to


class Deployed(nn.Module):
    """Gives probabilities and, if there are several, classes, at the model's input size."""

    def __init__(self, network: FrozenSegmentor, threshold: float) -> None:
        super().__init__()
        self.network, self.conclude = network, _Conclusion(threshold)

    def forward(self, image: Tensor) -> tuple[Tensor, ...]:
        logits = self.network.logits(image.permute(0, 3, 1, 2).float())
        return self.conclude(logits, image)


class _Conclusion(nn.Module):
    """From class logits to maps of the image's size, as ``Predictor.conclude``."""

    def __init__(self, threshold: float) -> None:
        super().__init__()
        self.threshold = threshold

    def forward(self, logits: Tensor, image: Tensor) -> tuple[Tensor, ...]:
        def enlarged(maps: Tensor) -> Tensor:
            return F.interpolate(maps, image.shape[1:3], mode='bilinear')

        probability = enlarged(object_log_odds(logits)[:, None])[:, 0].sigmoid()
        if logits.shape[1] == 1:
            return (probability,)
        classes = (enlarged(logits).argmax(1) + 1) * (probability > self.threshold).long()
        return probability, classes.to(torch.uint8)


class TileLogits(nn.Module):
    """The part that runs inside the loops of ``DeployedInTiles``."""

    def __init__(self, network: FrozenSegmentor) -> None:
        super().__init__()
        self.network = network

    def forward(self, tiles: Tensor) -> Tensor:
        return self.network.logits(tiles)


class DeployedInTiles(nn.Module):
    """Takes any size, and resizes, tiles and blends as ``Predictor`` does.

    For ``torch.jit.script``, which keeps the loops: one tile of each image runs at a time.
    A convolution holds the network's place, since scripting loses the shapes that many
    layers need for their export. ``TileLogits`` is traced apart and put in afterwards.
    """

    def __init__(self, network: FrozenSegmentor, threshold: float, input_size: InputSize) -> None:
        super().__init__()
        assert network.tiling is not None
        self.tile, self.stride = network.tiling.size, network.tiling.stride
        self.scale, self.keep_ratio = input_size.scale, input_size.keep_ratio
        self.least = MIN_INPUT_SIDE
        self.channels = network.segmentor.num_classes - 1
        self.logits = nn.Conv2d(3, self.channels, 1, bias=False)
        tiles = torch.zeros(2, 3, *self.tile)
        example = self.logits(tiles), tiles.permute(0, 2, 3, 1).byte()
        self.conclude = torch.jit.trace(_Conclusion(threshold), example, check_trace=False)

    @no_type_check  # TorchScript must infer whether it returns one map or two
    def forward(self, image: Tensor):
        height, width = self._input_size(image.shape[1], image.shape[2])
        inputs = F.interpolate(image.permute(0, 3, 1, 2).float(), [height, width], mode='bilinear')
        logits = self._blend(mirror_to(inputs.round(), self.tile[0], self.tile[1]))
        return self.conclude(logits[:, :, :height, :width], image)

    def _input_size(self, height: int, width: int) -> tuple[int, int]:
        """``InputSize`` in whole numbers, since ONNX would round in float32."""
        new_width, new_height = self.scale
        if self.keep_ratio:
            limit, side = max(new_width, new_height), max(height, width)
            if min(new_width, new_height) * side < limit * min(height, width):
                limit, side = min(new_width, new_height), min(height, width)
            new_height = (2 * height * limit + side) // (2 * side)
            new_width = (2 * width * limit + side) // (2 * side)
        return max(self.least, new_height), max(self.least, new_width)

    def _blend(self, inputs: Tensor) -> Tensor:
        """``Tiling.blend`` by padding and adding, since ONNX cannot write into a slice."""
        count, _, height, width = inputs.shape
        tops, down = lay_tiles(height, self.tile[0], self.stride[0])
        lefts, across = lay_tiles(width, self.tile[1], self.stride[1])
        total = torch.zeros(count, self.channels, height, width)
        for row in range(tops.shape[0]):
            top = int(tops[row])
            band = inputs[:, :, top : top + self.tile[0]]
            blended = torch.zeros(count, self.channels, self.tile[0], width)
            for column in range(lefts.shape[0]):
                left = int(lefts[column])
                tile = self.logits(band[:, :, :, left : left + self.tile[1]])
                placed = F.pad(tile, [left, width - left - self.tile[1]])
                blended = blended + placed * across[column]
            placed = F.pad(blended, [0, 0, top, height - top - self.tile[0]])
            total = total + placed * down[row].unsqueeze(1)
        return total
