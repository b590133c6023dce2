"""The network in a checkpoint, ready to predict or export."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
from mmengine.config import Config, ConfigDict
from mmengine.model import revert_sync_batchnorm
from mmengine.registry import DefaultScope
from mmseg.models import EncoderDecoder
from mmseg.registry import MODELS

from ..annotations.drawing import blaming
from ..models.inference import FrozenSegmentor
from ..sam.key_names import part_of
from ..utils import hardware
from ..utils.files import PathLike
from ..utils.images import Size
from .format import plain, read_checkpoint
from .stored_config import read_setting, require_tame, without_weights

MAX_INPUT_SIDE = 8192


@dataclass(frozen=True)
class Trained:
    segmentor: EncoderDecoder
    config: dict[str, Any]  # builds ``segmentor``
    size: Size  # of its input

    @classmethod
    def load(
        cls, checkpoint: PathLike, role: str | None = None, config: PathLike | None = None
    ) -> 'Trained':
        """Read a SEE checkpoint, an export, or a plain two-class MMSeg checkpoint.

        Args:
            checkpoint: Need not be trusted.
            role: 'student' or 'teacher'; by default the one the run predicted with.
            config: A config file to use in place of the stored one, for models with
                layers of the user's own. It is executed, as MMEngine configs are.
        """
        stored = read_checkpoint(Path(checkpoint))
        with blaming(checkpoint):
            if config is None:
                text = stored['meta']['cfg']
                model, pipeline = (read_setting(text, n) for n in ('model', 'test_pipeline'))
            else:
                given = Config.fromfile(config)
                model, pipeline = plain(given.model), given.test_pipeline
            state = stored['state_dict']
            if model['type'] == 'SEE':
                state = part_of(state, role or model.get('predict_on', 'student'))
                model = _segmentor_of(model)
            model = without_weights(model)
            if config is None:
                require_tame(model)
            with DefaultScope.overwrite_default_scope('mmseg'):
                segmentor = revert_sync_batchnorm(MODELS.build(ConfigDict(model)))
            if not isinstance(segmentor, EncoderDecoder) or segmentor.num_classes != 2:
                raise ValueError('not a two-class segmentation model')
            segmentor.load_state_dict(state)
            segmentor.eval()
            return cls(segmentor, model, input_size(pipeline))

    @property
    def threshold(self) -> float:
        head = self.segmentor.decode_head
        return head.threshold if head.out_channels == 1 else 0.5

    def frozen(
        self, precision: str = 'auto', device: torch.device | str | None = None
    ) -> FrozenSegmentor:
        segmentor = self.segmentor.to(device or hardware.default_device())
        return FrozenSegmentor(segmentor, segmentor.data_preprocessor, precision)


def _segmentor_of(wrapper: dict[str, Any]) -> dict[str, Any]:
    model = {'test_cfg': {'mode': 'whole'}, **wrapper['segmentor']}
    if wrapper.get('data_preprocessor'):
        model['data_preprocessor'] = wrapper['data_preprocessor']
    if model['decode_head'].get('out_channels') == 1:
        model['decode_head'] = {'threshold': 0.5, **model['decode_head']}
    return model


def input_size(pipeline: list[dict[str, Any]]) -> Size:
    for step in pipeline:
        if step['type'] == 'Resize' and not step.get('keep_ratio'):
            scale = step['scale']
            width, height = (scale, scale) if isinstance(scale, int) else map(int, scale)
            if min(width, height) > 0 and max(width, height) <= MAX_INPUT_SIDE:
                return height, width
    raise ValueError(
        f'its test_pipeline needs a Resize with keep_ratio=False, to at most {MAX_INPUT_SIDE}'
    )
