"""The frozen features that the quick teacher reads."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import cv2
import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from ..pseudo_labels.embedder import Embedder
from ..pseudo_labels.photo import Photo
from ..pseudo_labels.settings import QuickSettings
from ..pseudo_labels.views import View
from ..sam import Embedding
from ..sam.layers import speed_up_linears
from ..sam.model import PIXEL_MEAN, PIXEL_STD
from ..utils import hardware, weights
from ..utils.errors import InputError
from ..utils.files import file_digest, text_digest

GRID = 24  # cells along each side of the image
UPRIGHT = (View(),)
logger = logging.getLogger('mmseg_see')


class FrozenBackbone:
    """A plain ViT from timm, behind the interface that ``Embedder`` caches."""

    def __init__(self, model: str, folder: str | None, device: torch.device) -> None:
        self.model, self.folder, self.device = model, folder, device
        self.source = folder or f'timm/{model}'
        self.precision = hardware.resolve_precision('auto', device)

    def __str__(self) -> str:
        return f'{self.model}, {self.precision}'

    @cached_property
    def fingerprint(self) -> str:
        path = weights.locate(self.source, give='--cfg-options quick_teacher.weights=FOLDER')
        return text_digest(file_digest(path), GRID, self.precision)

    def fit(self, image: np.ndarray) -> np.ndarray:
        side = GRID * self._network.patch_embed.patch_size[0]
        return cv2.resize(image, (side, side), interpolation=cv2.INTER_AREA)

    @torch.no_grad()
    def encode(self, images: Sequence[np.ndarray]) -> list[Embedding]:
        pixels = torch.from_numpy(np.stack(images)).to(self.device).float()
        pixels = (pixels - pixels.new_tensor(PIXEL_MEAN)) / pixels.new_tensor(PIXEL_STD)
        depth = len(self._network.blocks)
        with hardware.autocast(self.precision, self.device):
            levels = self._network.forward_intermediates(
                pixels.permute(0, 3, 1, 2),
                indices=[depth * quarter // 4 - 1 for quarter in (2, 3, 4)],
                norm=True,
                intermediates_only=True,
            )
        features = torch.cat(levels, 1).permute(0, 2, 3, 1).float().contiguous()
        return [Embedding((x,), (GRID, GRID)) for x in features]

    @cached_property
    def _network(self) -> Any:
        import timm

        overlay = {'file': str(weights.locate(self.source))}
        with torch.random.fork_rng([]):  # building must not disturb a seeded run
            network = timm.create_model(self.model, pretrained=True, pretrained_cfg_overlay=overlay)
        network.set_input_size(img_size=GRID * network.patch_embed.patch_size[0])
        for block in network.blocks:  # on a CPU the fused kernel computes in float32
            block.attn.fused_attn = self.device.type != 'cpu' or self.precision == 'float32'
        speed_up_linears(network, getattr(torch, self.precision))
        return network.eval().requires_grad_(False).to(self.device)


@dataclass(frozen=True)
class Features:
    """SAM's own embedding, which is there anyway, beside a backbone's if there is one."""

    sam: Embedder
    backbone: Embedder | None

    @classmethod
    def beside(cls, sam: Embedder, settings: QuickSettings) -> 'Features':
        backbone = settings.backbone and FrozenBackbone(
            settings.backbone, settings.weights, sam.model.device
        )
        return cls(sam, Embedder(backbone, sam.cache) if backbone else None)

    def available(self) -> 'Features':
        """Without the backbone if its weights cannot be had, since SAM's may be all there is."""
        try:
            if self.backbone is not None:
                self.backbone.prepare()
        except InputError as error:
            if self.backbone is not None and self.backbone.model.folder:
                raise
            logger.warning(f"The quick teacher makes do with SAM's features. {error}")
            return Features(self.sam, None)
        return self

    def fetch(self, photo: Photo) -> None:
        for embedder in filter(None, (self.sam, self.backbone)):
            embedder.fetch(photo, UPRIGHT)

    def of(self, photo: Photo) -> Tensor:
        """(C, GRID, GRID) on the CPU."""
        (embedding,) = self.sam.embed(photo, UPRIGHT, levels=1)
        height, width = (-(-length // 16) for length in embedding.extent)  # without SAM's padding
        cells = embedding.features[0][:height, :width].permute(2, 0, 1)[None]
        maps = [F.interpolate(cells, GRID, mode='bilinear', antialias=True)[0]]
        if self.backbone is not None:
            maps.append(self.backbone.embed(photo, UPRIGHT)[0].features[0].permute(2, 0, 1))
        return torch.cat(maps).cpu()
