"""Hooks that make a run repeatable and stop it when it has gone wrong."""

import random
from typing import Any

import numpy as np
import torch
from mmengine.hooks import DistSamplerSeedHook, Hook
from mmengine.runner import Runner
from mmseg.registry import HOOKS

from ..utils.errors import TrainingError
from .access import counts_iterations, require_matching_classes, restart_loader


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
        if not counts_iterations(runner) or runner.iter == 0:
            restart_loader(runner)


@HOOKS.register_module()
class RunGuardHook(Hook):
    """Stops on a loss that is not finite, before a checkpoint can hold the damage."""

    priority = 'HIGH'

    def before_train(self, runner: Runner) -> None:
        require_matching_classes(runner)

    def after_train_iter(
        self, runner: Runner, batch_idx: int, data_batch: Any = None, outputs: Any = None
    ) -> None:
        if not torch.isfinite(outputs['loss']):
            raise TrainingError(
                f'The loss is {float(outputs["loss"].detach())} at iteration {runner.iter + 1}. '
                'Lower optim_wrapper.optimizer.lr, or train in float32 (no --amp; for `fit`, '
                'optim_wrapper.precision=float32). The last checkpoint is from before this.'
            )
