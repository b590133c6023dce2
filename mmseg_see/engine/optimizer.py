"""The optimizer's wrapper and parameter groups."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import torch
from mmengine.optim import DefaultOptimWrapperConstructor, OptimWrapper
from mmseg.registry import OPTIM_WRAPPER_CONSTRUCTORS, OPTIM_WRAPPERS
from torch import nn

from ..utils import hardware


@OPTIM_WRAPPERS.register_module()
class MixedPrecisionOptimWrapper(OptimWrapper):
    """bfloat16 on GPUs and CPUs that have it natively, float32 elsewhere.

    ``AmpOptimWrapper`` refuses a CPU. bfloat16 needs no loss scaling.
    """

    def __init__(self, precision: str = 'auto', **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.precision = precision
        # torch.compile cannot trace the ConfigDicts that paramwise_cfg leaves here.
        self.optimizer.param_groups[:] = map(dict, self.optimizer.param_groups)

    @contextmanager
    def optim_context(self, model: nn.Module) -> Iterator[None]:
        device = next(model.parameters()).device
        with super().optim_context(model), hardware.autocast(self.precision, device):
            yield


@OPTIM_WRAPPER_CONSTRUCTORS.register_module()
class BackboneRateConstructor(DefaultOptimWrapperConstructor):
    """Two groups: the backbone at ``paramwise_cfg.backbone_lr_mult``, and the rest.

    The default constructor makes a group of each tensor, which defeats fused
    optimizers, and warns about every tensor of the teacher.
    """

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        if torch.__version__ < '2.4':  # has no fused optimizers for a CPU
            self.optimizer_cfg.pop('fused', None)

    def add_params(self, params: list[dict[str, Any]], module: nn.Module, **_: Any) -> None:
        trained = [(n, p) for n, p in module.named_parameters() if p.requires_grad]
        backbone_rate = self.base_lr * self.paramwise_cfg['backbone_lr_mult']
        for rate, in_backbone in ((self.base_lr, False), (backbone_rate, True)):
            group = [p for name, p in trained if ('backbone.' in name) == in_backbone]
            params += [{'params': group, 'lr': rate}] if group else []
