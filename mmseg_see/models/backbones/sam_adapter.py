"""SAM's image encoder with adapters, for the paper's SAM-W and SAM-S baselines."""

import torch.nn.functional as F
from mmengine.model import BaseModule
from mmseg.registry import MODELS
from torch import Tensor, nn

from ...sam.key_names import part_of, to_meta_names
from ...sam.vit_encoder import ViTEncoder
from ...utils import weights

GIVE_FOLDER = weights.backbone_option('model=FOLDER')


@MODELS.register_module()
class SAMAdapterBackbone(BaseModule):
    """A frozen SAM ViT with a trained bottleneck before each block. Returns one map.

    Args:
        model: A hub name, folder or ``.pth`` of SAM ViT-B, L or H. It is read when the
            backbone is built, since the weights define the architecture. With None,
            the checkpoint that is loaded later does.
        size: Side of the square that the encoder sees.
        reduction: Of the bottlenecks.
    """

    def __init__(self, model: str | None, size: int = 352, reduction: int = 32) -> None:
        super().__init__()
        self.size, self.reduction = size, reduction
        if model is None:
            self._register_load_state_dict_pre_hook(self._build_for_checkpoint, with_module=True)
        else:
            state = to_meta_names(weights.read_weights(weights.locate(model, give=GIVE_FOLDER)))
            self._build(state)

    @staticmethod
    def _build_for_checkpoint(
        module: 'SAMAdapterBackbone', state: dict[str, Tensor], prefix: str, *_: object
    ) -> None:
        if not hasattr(module, 'vit'):
            stored = part_of(state, f'{prefix}vit')
            module._build({f'image_encoder.{name}': x.clone() for name, x in stored.items()})

    def _build(self, state: dict[str, Tensor]) -> None:
        self.vit = ViTEncoder(state, self.size).vit.requires_grad_(False)
        width = self.vit.pos_embed.shape[-1]
        narrow = width // self.reduction
        self.adapters = nn.ModuleList()
        for _ in self.vit.blocks:
            down, up = nn.Linear(width, narrow), nn.Linear(narrow, width)
            for tensor in up.parameters():
                nn.init.zeros_(tensor)  # training starts from SAM itself
            self.adapters.append(nn.Sequential(down, nn.GELU(), up))

    def forward(self, images: Tensor) -> tuple[Tensor]:
        square = F.interpolate(images, self.size, mode='bilinear')
        x = self.vit.patch_embed(square) + self.vit.pos_embed
        for adapter, block in zip(self.adapters, self.vit.blocks, strict=True):
            x = block(x + adapter(x))
        return (self.vit.neck(x.permute(0, 3, 1, 2)),)
