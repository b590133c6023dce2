"""Hooks that make a run repeatable and stop it when it has gone wrong."""

import random
from typing import Any

import numpy as np
import torch
from mmengine.hooks import DistSamplerSeedHook, Hook
from mmengine.optim import AmpOptimWrapper
from mmengine.runner import Runner
from mmseg.registry import HOOKS

from ..utils.errors import TrainingError
from .access import require_matching_classes, restart_loader


@HOOKS.register_module()
class EpochSeedHook(DistSamplerSeedHook):
    """Makes each epoch's randomness a function of the seed, the epoch and the rank.

    MMEngine seeds workers alike in every epoch, so augmentations repeat; and a resumed
    run would otherwise start its random streams over.
    """

    priority = 'LOW'  # after labelling

    def before_train_epoch(self, runner: Runner) -> None:
        super().before_train_epoch(runner)
        sequence = np.random.SeedSequence([runner.seed, runner.iter, runner.rank])
        seed = int(sequence.generate_state(1)[0])
        for seed_with in (random.seed, np.random.seed, torch.manual_seed):
            seed_with(seed)
        # torch then seeds the new workers from its own stream.
        runner.train_dataloader.worker_init_fn = None
        restart_loader(runner)


@HOOKS.register_module()
class RunGuardHook(Hook):
    """Stops on classes that do not match, and on a loss that is not finite before it is saved."""

    priority = 'HIGH'

    def before_train(self, runner: Runner) -> None:
        require_matching_classes(runner, runner.train_dataloader)

    def before_test(self, runner: Runner) -> None:
        require_matching_classes(runner, runner.test_dataloader)

    def after_train_iter(
        self, runner: Runner, batch_idx: int, data_batch: Any = None, outputs: Any = None
    ) -> None:
        if not torch.isfinite(outputs['loss']):
            raise TrainingError(
                f'The loss is {float(outputs["loss"].detach())} at iteration {runner.iter + 1}. '
                f'{_remedy(runner)} The last checkpoint is from before this.'
            )


def _remedy(runner: Runner) -> str:
    # A resumed run takes its learning rate from the checkpoint, whatever the config says.
    advice = 'Start again, without --resume, with a lower optim_wrapper.optimizer.lr'
    if isinstance(runner.optim_wrapper, AmpOptimWrapper):
        advice += ', or without --amp'
    elif getattr(runner.optim_wrapper, 'precision', 'float32') != 'float32':
        advice += ', or with optim_wrapper.precision=float32 and no --amp'
    return f'{advice}.'
