"""Any timm model as a four-stage backbone."""

import difflib
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import torch.nn.functional as F
from mmengine.model import BaseModule
from mmseg.registry import MODELS
from torch import Tensor, nn

from ...utils import hardware, weights
from ...utils.errors import InputError, abridge

GIVE_FOLDER = weights.backbone_option('pretrained=FOLDER')


@MODELS.register_module()
class TimmBackbone(BaseModule):
    """Unlike MMSeg's ``TIMMBackbone``, it needs no network to be built, takes plain
    ViTs at any input size, and can freeze its early layers.

    Args:
        model: A timm name, such as ``convnext_tiny.fb_in22k_ft_in1k``. Without
            the tag after the dot, it has timm's default weights.
        pretrained: True for the hub's weights, a folder or file, or False for none.
        out_indices: The stages, or a plain ViT's blocks, to return.
        frozen: How many stages or blocks, from the first, stay as pretrained.
        with_image: Return the image too, last, for a head that draws outlines from its pixels.
        **options: For ``timm.create_model``.
    """

    def __init__(
        self,
        model: str,
        pretrained: bool | str = True,
        out_indices: Sequence[int] = (-4, -3, -2, -1),
        frozen: int = 0,
        with_image: bool = False,
        **options: Any,
    ) -> None:
        import timm

        super().__init__()
        _require_known(model)
        self.name, self.pretrained, self.options = model, pretrained, options
        self.with_image = with_image
        self.is_plain_vit = model.startswith(('vit_', 'deit', 'eva'))
        if self.is_plain_vit:
            self.options = {'dynamic_img_size': True, **options}
        self.options |= {'features_only': True, 'out_indices': tuple(out_indices)}
        self.net = timm.create_model(model, **self.options)
        self.patch = self.net.feature_info.reduction()[0] if self.is_plain_vit else 1
        self._attention_layers = [m for m in self.net.modules() if getattr(m, 'fused_attn', False)]
        if frozen:
            last = self.net.feature_info.info[frozen - 1]['module'].replace('.', '_')
            self._freeze_through(last)

    def _freeze_through(self, module: str) -> None:
        names, parameters = zip(*self.net.named_parameters(), strict=True)
        inside = [f'{module}_' in name.replace('.', '_') for name in names]
        for parameter in parameters[: len(inside) - inside[::-1].index(True)]:
            parameter.requires_grad_(False)

    def init_weights(self) -> None:
        import timm

        if self.pretrained:
            path = self._locate_weights()
            # Given the file, timm would hand a .pth to torch.load.
            state = {} if path.suffix == '.npz' else weights.read_weights(path)
            state = timm.models.clean_state_dict(state)
            overlay = {'state_dict': state} if state else {'file': str(path)}
            try:  # timm knows how to adapt each family's file to features_only
                trained = timm.create_model(
                    self.name, pretrained=True, pretrained_cfg_overlay=overlay, **self.options
                )
            except (RuntimeError, KeyError, ValueError, AssertionError) as error:
                raise InputError(f'{path}: not weights of {self.name}.') from error
            if state and not _mostly_from(state, trained):
                raise InputError(f'{path}: not weights of {self.name}.')
            self.net.load_state_dict(trained.state_dict())
        self._is_init = True

    def _locate_weights(self) -> Path:
        published = self.net.pretrained_cfg
        source = published.get('hf_hub_id') if self.pretrained is True else str(self.pretrained)
        if not source:
            raise InputError(
                f'timm has no weights of {self.name} on the hub. Give your own with '
                f'{GIVE_FOLDER}, or start from random ones with pretrained=False.'
            )
        filename = weights.WEIGHTS_FILE
        if not Path(source, filename).expanduser().is_file():
            filename = published.get('hf_hub_filename') or filename
        return weights.locate(source, filename, GIVE_FOLDER)

    def fix_input_size(self, size: Sequence[int]) -> None:
        """Resample a plain ViT's position table now, since ONNX has no operator for it."""
        if self.is_plain_vit and hasattr(self.net.model, 'set_input_size'):
            self.net.model.set_input_size(img_size=tuple(self._in_whole_patches(size)))

    def _in_whole_patches(self, size: Sequence[int]) -> list[int]:
        return [max(1, round(length / self.patch)) * self.patch for length in size]

    def forward(self, images: Tensor) -> tuple[Tensor, ...]:
        size = [int(length) for length in images.shape[-2:]]
        extra = (images,) if self.with_image else ()
        if size != (whole := self._in_whole_patches(size)):
            images = F.interpolate(images, whole, mode='bilinear')
        # On a CPU the fused kernel computes in float32, at a fifth of bfloat16's speed.
        fused = not hardware.is_autocast_on_cpu(images)
        for layer in self._attention_layers:
            layer.fused_attn = fused
        features = self.net(images)
        if getattr(self.net, 'output_fmt', None) == 'NHWC':
            features = [x.permute(0, 3, 1, 2) for x in features]
        return (*features, *extra)


def _mostly_from(state: dict[str, Tensor], net: nn.Module) -> bool:
    """timm leaves layers random without a word. It renames keys, so compare by value."""

    def first_values(tensors: Iterable[Tensor]) -> list[float]:
        return [t.flatten()[0].float().item() for t in tensors if t.ndim > 1 and t.numel()]

    stored, loaded = set(first_values(state.values())), first_values(net.parameters())
    return 2 * sum(value in stored for value in loaded) > len(loaded)


def _require_known(model: str) -> None:
    import timm

    if ':' in model:  # such as hf-hub:owner/model, which timm looks up itself
        return
    architecture, _, tag = model.partition('.')
    if not timm.is_model(architecture):
        close = ', '.join(difflib.get_close_matches(architecture, timm.list_models()))
        advice = f'Close: {close}.' if close else 'See timm.list_models().'
        if '/' in model or Path(model).exists():
            advice = f'Keep the timm name, and give weights with {GIVE_FOLDER}.'
        raise InputError(f'{model}: timm has no such model. {advice}')
    try:
        timm.models.get_pretrained_cfg(model)
    except RuntimeError as error:
        known = abridge(timm.list_pretrained(f'{architecture}.*')) or architecture
        raise InputError(f'{model}: timm has no weights tagged {tag}. Known: {known}.') from error
