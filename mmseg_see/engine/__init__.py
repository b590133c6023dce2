"""Hooks and loops: they schedule and connect, and hold no maths."""

import mmseg  # noqa: F401  # first: this completes the package's own registration

from .checkpoint_hook import AtomicCheckpointHook
from .mean_teacher_hook import MeanTeacherHook
from .optimizer import MixedPrecisionOptimWrapper
from .progress_hook import TrainingBarHook
from .pseudo_label_hook import PseudoLabelHook
from .run_hooks import EpochSeedHook, RunGuardHook
from .val_loop import FrozenTestLoop, OptionalValLoop

__all__ = [
    'AtomicCheckpointHook',
    'EpochSeedHook',
    'FrozenTestLoop',
    'MeanTeacherHook',
    'MixedPrecisionOptimWrapper',
    'OptionalValLoop',
    'PseudoLabelHook',
    'RunGuardHook',
    'TrainingBarHook',
]
