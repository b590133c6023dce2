"""The network in a checkpoint, ready to predict or export."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
from mmengine.config import Config, ConfigDict
from mmengine.model import revert_sync_batchnorm
from mmengine.registry import DefaultScope
from mmseg.models import EncoderDecoder
from mmseg.registry import MODELS

from ..annotations import ONE_CLASS
from ..annotations.names import tidy_name
from ..models.inference import FrozenSegmentor
from ..models.tiling import Tiling
from ..sam.key_names import part_of
from ..utils import hardware
from ..utils.blame import blaming
from ..utils.errors import InputError
from ..utils.files import PathLike
from ..utils.images import Size
from ..utils.input_size import MAX_INPUT_SIDE, InputSize
from .format import plain, read_checkpoint
from .stored_config import read_setting, require_tame, without_weights


@dataclass(frozen=True)
class Trained:
    segmentor: EncoderDecoder
    config: dict[str, Any]  # builds ``segmentor``
    resize: dict[str, Any]  # the step of its test pipeline that sets the input's size
    class_names: tuple[str, ...]  # the background first
    path: Path  # of the checkpoint

    @classmethod
    def load(
        cls, checkpoint: PathLike, role: str | None = None, config: PathLike | None = None
    ) -> 'Trained':
        """Read a SEE checkpoint, an export, or a plain MMSeg checkpoint.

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
            if not isinstance(segmentor, EncoderDecoder) or not 2 <= segmentor.num_classes <= 255:
                raise ValueError('not an EncoderDecoder with 2 to 255 classes')
            _require_sound_tiles(segmentor, config or checkpoint)
            require_finite(state, checkpoint)
            segmentor.load_state_dict(state)
            segmentor.eval()
            names = _class_names(stored.get('meta', {}), segmentor.num_classes)
            return cls(segmentor, model, resize_step(pipeline), names, Path(checkpoint))

    @property
    def input_size(self) -> InputSize:
        """Call it on an image's height and width, for those at which the network sees it."""
        return InputSize(self.resize['scale'], self.resize['keep_ratio'])

    @property
    def size(self) -> Size:
        """The input's height and width, where all images must have the same."""
        width, height = self.resize['scale']
        return (min(height, width),) * 2 if self.resize['keep_ratio'] else (height, width)

    @property
    def threshold(self) -> float:
        head = self.segmentor.decode_head
        return head.threshold if head.out_channels == 1 else 0.5

    def frozen(self, precision: str = 'auto', device: hardware.Device = None) -> FrozenSegmentor:
        segmentor = self.segmentor.to(hardware.choose_device(device))
        return FrozenSegmentor(segmentor, segmentor.data_preprocessor, precision)

    def checked(self, logits: torch.Tensor) -> torch.Tensor:
        """Finite weights can give NaN too, which would pass for an empty mask."""
        if not logits.isfinite().all():
            raise InputError(f'{self.path}: is damaged; the model predicts NaN.')
        return logits


def require_finite(state: Mapping[str, Any], source: object) -> None:
    for name, tensor in state.items():
        # One pass, and no mask: a sum is finite only if all its terms are.
        if isinstance(tensor, torch.Tensor) and not tensor.sum(dtype=torch.float32).isfinite():
            raise InputError(f'{source}: is damaged; {name} holds NaN or infinite values.')


def _require_sound_tiles(segmentor: EncoderDecoder, source: object) -> None:
    try:
        Tiling.of(segmentor.test_cfg)
    except InputError as error:
        raise InputError(f'{source}: {error}') from error


def _segmentor_of(wrapper: dict[str, Any]) -> dict[str, Any]:
    model = {'test_cfg': {'mode': 'whole'}, **wrapper['segmentor']}
    if outer := wrapper.get('data_preprocessor'):
        model['data_preprocessor'] = (model.get('data_preprocessor') or {}) | outer
    if model['decode_head'].get('out_channels') == 1:
        model['decode_head'] = {'threshold': 0.5, **model['decode_head']}
    return model


def _class_names(meta: dict[str, Any], count: int) -> tuple[str, ...]:
    names = (meta.get('dataset_meta') or {}).get('classes') or ()
    if len(names) == count:
        return tuple(tidy_name(str(name)) for name in names)
    return ONE_CLASS if count == 2 else (ONE_CLASS[0], *map(str, range(1, count)))


def resize_step(pipeline: list[dict[str, Any]]) -> dict[str, Any]:
    for step in pipeline:
        if step['type'] == 'Resize' and (scale := step.get('scale')):
            width, height = (scale, scale) if isinstance(scale, int) else map(int, scale)
            if min(width, height) > 0 and max(width, height) <= MAX_INPUT_SIDE:
                keep_ratio = bool(step.get('keep_ratio'))
                return {'type': 'Resize', 'scale': (width, height), 'keep_ratio': keep_ratio}
    raise ValueError(f'its test_pipeline needs a Resize with a scale of at most {MAX_INPUT_SIDE}')
