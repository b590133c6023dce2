"""A progress bar in place of the Runner's log, for people who use no config."""

import logging
from typing import Any

from mmengine.hooks import Hook
from mmengine.runner import Runner
from mmseg.registry import HOOKS

from ..utils.progress import progress

QUIET = {'log_level': 'WARNING', 'custom_hooks': [{'type': 'TrainingBarHook'}]}

logger = logging.getLogger('mmseg_see')


@HOOKS.register_module()
class TrainingBarHook(Hook):
    """Goes with ``log_level='WARNING'``, which it keeps from thinning the log file."""

    priority = 'LOW'  # after the first labelling, which has its own bar

    def before_run(self, runner: Runner) -> None:
        for handler in runner.logger.handlers:
            if isinstance(handler, logging.FileHandler):
                handler.setLevel(logging.INFO)
        # MMEngine warns of its own FileClient in every run.
        runner.logger.addFilter(lambda record: 'deprecated in future' not in record.getMessage())

    def before_train(self, runner: Runner) -> None:
        left = runner.max_iters - runner.iter
        self._steps = iter(progress(range(left), 'Training', left, unit='step'))
        next(self._steps, None)

    def after_train_iter(self, *_: Any, **__: Any) -> None:
        next(self._steps, None)

    def after_val_epoch(self, runner: Runner, metrics: dict[str, float] | None = None) -> None:
        if metrics and 'S' in metrics:
            logger.info(f'Epoch {runner.epoch}: MAE {metrics["MAE"]:.3f}, S {metrics["S"]:.3f}')
