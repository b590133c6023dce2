"""The SEE wrapper: a student and its mean teacher, from one segmentor config."""

import copy
import logging
from typing import Any

import torch
from mmengine.config import ConfigDict
from mmengine.logging import print_log
from mmseg.models import BaseSegmentor, EncoderDecoder
from mmseg.models.decode_heads.decode_head import BaseDecodeHead
from mmseg.registry import MODELS
from mmseg.utils import OptSampleList, SampleList
from torch import Tensor, nn

from ...utils.errors import InputError, require_choice
from ...utils.logits import class_logits, class_probabilities
from ..layers import Config, resize_to
from ..losses.targets import Targets
from ..tiling import Tiling
from .decision import decide

ROLES = ('student', 'teacher')


@MODELS.register_module()
class SEE(BaseSegmentor):
    """Trains any ``EncoderDecoder`` on incomplete labels and pseudo-labels.

    ``MeanTeacherHook`` moves the teacher and ``PseudoLabelHook`` supplies the labels.
    A plain segmentor's checkpoint loads into both networks. Class 0 is the background.

    Args:
        segmentor: An ordinary config. Its heads' ``loss_decode`` is replaced by
            ``loss``, except that an auxiliary head keeps its ``loss_weight``.
        loss: Config of ``SEELoss``.
        predict_on: 'student' or 'teacher'.
        consistency_weight: Of a squared error to the teacher's prediction on the
            mirrored image: the paper's baseline without SAM.
        data_preprocessor: Laid over the segmentor's own.
    """

    def __init__(
        self,
        segmentor: Config,
        loss: Config | None = None,
        predict_on: str = 'student',
        consistency_weight: float = 0.0,
        data_preprocessor: Config | None = None,
        init_cfg: Config | None = None,
        pretrained: None = None,  # these two are passed by mmseg.apis.init_model
        train_cfg: None = None,
    ) -> None:
        require_choice('predict_on', predict_on, ROLES)
        segmentor = ConfigDict(copy.deepcopy(segmentor))
        own = segmentor.pop('data_preprocessor', None)
        super().__init__(_laid_over(own or {}, data_preprocessor or {}) or None, init_cfg)
        _prepare_student_config(segmentor)
        self.student = MODELS.build(segmentor).to(memory_format=torch.channels_last)
        _require_trainable(self.student)
        self.teacher = copy.deepcopy(self.student).requires_grad_(False).eval()
        self.criterion = MODELS.build({'type': 'SEELoss', **(loss or {})})
        self.predict_on = predict_on
        self.consistency_weight = consistency_weight
        self._register_load_state_dict_pre_hook(self._accept_plain_checkpoint)

    @property
    def predictor(self) -> EncoderDecoder:
        return getattr(self, self.predict_on)

    @property
    def decode_head(self) -> BaseDecodeHead:
        return self.predictor.decode_head

    @property
    def out_channels(self) -> int:
        return self.predictor.out_channels

    def init_weights(self) -> None:
        self.teacher.is_init = True
        super().init_weights()
        self.teacher.load_state_dict(self.student.state_dict())

    def train(self, mode: bool = True) -> 'SEE':
        super().train(mode)
        self.teacher.eval()
        return self

    def loss(self, inputs: Tensor, data_samples: SampleList) -> dict[str, Tensor]:
        targets = Targets.gather(
            data_samples,
            self.student.num_classes,
            self.criterion.weigh_pixels,
            self.criterion.harden,
        )
        inputs = inputs.contiguous(memory_format=torch.channels_last)
        features = self.student.extract_feat(inputs)
        main, *auxiliaries = _heads(self.student)
        outputs = _outputs(main, features)
        losses = self.criterion(outputs, targets, main.align_corners)
        for index, head in enumerate(auxiliaries):
            terms = self.criterion(_outputs(head, features), targets, head.align_corners)
            weight = getattr(head.loss_decode, 'loss_weight', 0.4)
            losses[f'aux_{index}.loss'] = weight * sum(terms.values())
        if self.consistency_weight:
            gap = self._gap_to_teacher(inputs, outputs[-1])
            losses['loss_consistency'] = self.consistency_weight * gap
        return losses

    def _gap_to_teacher(self, inputs: Tensor, logits: Tensor) -> Tensor:
        with torch.no_grad():
            taught = resize_to(self.teacher(inputs.flip(3)).flip(3), logits.shape[2:])
        ours, theirs = (class_probabilities(class_logits(x.float())) for x in (logits, taught))
        return (ours - theirs).square().mean()

    def predict(self, inputs: Tensor, data_samples: OptSampleList = None) -> SampleList:
        inputs = inputs.contiguous(memory_format=torch.channels_last)
        samples = self.predictor.predict(inputs, data_samples)
        if self.out_channels > 2:  # with fewer, MMSeg decides alike
            for sample in samples:
                sample.pred_sem_seg.data = decide(sample.seg_logits.data)
        return samples

    def extract_feat(self, inputs: Tensor) -> list[Tensor]:
        return self.predictor.extract_feat(inputs)

    def encode_decode(self, inputs: Tensor, batch_img_metas: list[Config]) -> Tensor:
        return self.predictor.encode_decode(inputs, batch_img_metas)

    def _forward(self, inputs: Tensor, data_samples: OptSampleList = None) -> Tensor:
        return self.predictor(inputs, data_samples)

    def _accept_plain_checkpoint(self, state: dict[str, Tensor], prefix: str, *_: Any) -> None:
        own = [key.removeprefix(prefix) for key in state if key.startswith(prefix)]
        if not any(key.startswith(ROLES) for key in own):
            for key in own:
                tensor = state.pop(prefix + key)
                state.update({f'{prefix}{role}.{key}': tensor for role in ROLES})
        # MMEngine would only warn, and go on with random weights.
        if not any(f'{prefix}student.{key}' in state for key in self.student.state_dict()):
            raise InputError('None of the weights in the checkpoint fit this model.')


def _laid_over(own: Config, outer: Config) -> Config:
    # The Runner passes a config's top-level data_preprocessor, which a plain segmentor
    # with one of its own would have ignored.
    if differing := [key for key in outer if key in own and own[key] != outer[key]]:
        print_log(
            f"The outer data_preprocessor overrides the segmentor's {', '.join(differing)}. To "
            "keep those, give SEE the segmentor's as its data_preprocessor.",
            'current',
            logging.WARNING,
        )
    return {**own, **outer}


def _prepare_student_config(segmentor: Config) -> None:
    head = segmentor['decode_head']
    if isinstance(head, list):
        raise InputError('A cascade of heads cannot be a student: SEE trains one head.')
    if any(name in str(head['type']) for name in ('MaskFormer', 'Mask2Former', 'SideAdapter')):
        raise InputError(
            f'{head["type"]} cannot be a student: it predicts queries and needs hard '
            'labels. Train it on the masks that `mmseg-see label` writes.'
        )
    if head.get('out_channels') == 1:
        head.setdefault('threshold', 0.5)  # MMSeg's 0.3 would inflate every object
    Tiling.of(segmentor.setdefault('test_cfg', {'mode': 'whole'}))  # refuse bad tiles early


def _require_trainable(student: nn.Module) -> None:
    if not isinstance(student, EncoderDecoder):
        raise InputError(f'The student must be an EncoderDecoder, not {type(student).__name__}.')
    for head in _heads(student):
        if not 2 <= head.num_classes == student.num_classes <= 255:
            raise InputError(
                f'{type(head).__name__} has num_classes={head.num_classes}. Give every head the '
                'same number, from 2 to 255; the background counts as one.'
            )


def _heads(segmentor: EncoderDecoder) -> list[BaseDecodeHead]:
    auxiliary = getattr(segmentor, 'auxiliary_head', [])
    many = isinstance(auxiliary, list | nn.ModuleList)
    return [segmentor.decode_head, *(auxiliary if many else [auxiliary])]


def _outputs(head: BaseDecodeHead, features: list[Tensor]) -> list[Tensor]:
    if hasattr(head, 'forward_levels'):
        return head.forward_levels(features)
    logits = head(features)
    if not isinstance(logits, Tensor):
        raise InputError(
            f'{type(head).__name__} cannot be a student: it returns several things for a '
            'loss of its own, where SEE needs one map of logits.'
        )
    return [logits]
