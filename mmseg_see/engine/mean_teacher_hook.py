"""The teacher as an exponential moving average of the student (Eq. 18)."""

from typing import Any

import torch
from mmengine.hooks import Hook
from mmengine.runner import Runner
from mmseg.registry import HOOKS
from torch import Tensor, nn

from ..utils.errors import InputError
from .access import see_model


@HOOKS.register_module(name='SEEMeanTeacherHook')
class MeanTeacherHook(Hook):
    """Updates the teacher's weights and buffers after every step.

    Args:
        decay: The teacher's own share, eta. It is reached gradually, so that the
            first, random weights do not linger in a short run.
    """

    def __init__(self, decay: float = 0.996) -> None:
        if not 0 <= decay < 1:
            raise InputError(f'The EMA decay is {decay}; use 0 <= decay < 1.')
        self.decay = decay

    def before_train(self, runner: Runner) -> None:
        model = see_model(runner)
        self._pairs = moving_tensors(model.student, model.teacher)

    def after_train_iter(self, runner: Runner, *_: Any, **__: Any) -> None:
        decay = min(self.decay, (1 + runner.iter) / (10 + runner.iter))
        follow(*self._pairs, decay)


def moving_tensors(student: nn.Module, teacher: nn.Module) -> tuple[list[Tensor], list[Tensor]]:
    """The student's tensors that training changes, and the teacher's counterparts."""
    frozen = {name for name, p in student.named_parameters() if not p.requires_grad}
    ours, theirs = student.state_dict(), teacher.state_dict()
    names = [n for n, tensor in ours.items() if tensor.is_floating_point() and n not in frozen]
    return [ours[name] for name in names], [theirs[name] for name in names]


def follow(student: list[Tensor], teacher: list[Tensor], decay: float) -> None:
    torch._foreach_lerp_(teacher, student, 1 - decay)
