"""What ``train`` finds out before SAM starts: that the network runs, and what the run costs."""

import logging
from pathlib import Path

import torch
from mmengine.hooks import Hook
from mmengine.runner import Runner
from mmseg.models.decode_heads.decode_head import BaseDecodeHead
from torch import Tensor

from ..datasets.stock import attach_pool, unwrapped
from ..models.segmentors.see import SEE
from ..pseudo_labels.store import LabelStore
from ..utils.errors import InputError
from ..utils.images import Size
from . import estimate
from .access import bare_model, device_of
from .pass_schedule import PassSchedule, current_step
from .pseudo_label_hook import PseudoLabelHook

FEWEST_STEPS = 100  # a shorter run is not worth timing first


class PreflightHook(Hook):
    priority = 'ABOVE_NORMAL'  # before the first labelling

    def before_train(self, runner: Runner) -> None:
        if not isinstance(model := bare_model(runner), SEE):
            return
        image = runner.train_dataloader.dataset[0]['inputs']
        inputs = model.data_preprocessor({'inputs': [image]})['inputs']
        require_fitting_parts(model, inputs)
        # `fit` silences the Runner, and has printed an estimate of its own.
        is_heard = logging.getLevelName(runner.cfg.get('log_level', 'INFO')) <= logging.INFO
        if is_heard and runner.rank == 0 and runner.max_iters - runner.iter >= FEWEST_STEPS:
            with torch.random.fork_rng([]):
                runner.logger.info(_expectation(runner, inputs.shape[2:]))


@torch.no_grad()
def require_fitting_parts(model: SEE, inputs: Tensor) -> None:
    """Runs the teacher, since it is the student's twin and stays in eval mode."""
    network, part, source = model.teacher, 'neck', 'backbone'
    features = network.backbone(inputs)
    try:
        if network.with_neck:
            features, source = network.neck(features), 'neck'
        for name, head in network.named_modules():
            if isinstance(head, BaseDecodeHead):
                part = name
                head(features)
    except (RuntimeError, AssertionError, IndexError) as error:
        raise InputError(
            f"The {part} does not run on the {source}'s maps, whose channels are "
            f'{[x.shape[1] for x in features]}. Check its in_channels and in_index. '
            f'It said: {error!r}'
        ) from error


def _expectation(runner: Runner, size: Size) -> str:
    steps = runner.max_iters - runner.iter
    student = estimate.student_cost(runner.cfg, size, device_of(runner))
    seconds, cache = steps * runner.cfg.train_dataloader.batch_size * student.seconds, ''
    for hook in runner.hooks:
        if isinstance(hook, PseudoLabelHook):
            labelling = _labelling_cost(runner, hook, student.seconds)
            seconds += labelling.seconds / runner.world_size
            cache = f', and {estimate.gigabytes(labelling.size)} more in the cache'
            if labelling.size > (budget := hook.settings.cache.max_gb) * 2**30:
                cache += f'. Raise cache.max_gb from {budget:g}, or each pass encodes the rest anew'
    # A checkpoint holds student, teacher and Adam's two moments.
    return (
        f'Expect about {estimate.duration(seconds)} for {steps} steps on the '
        f'{device_of(runner).type}, {estimate.gigabytes(4 * student.size)} for each '
        f'checkpoint{cache}.'
    )


def _labelling_cost(runner: Runner, hook: PseudoLabelHook, step_seconds: float) -> estimate.Cost:
    dataset = unwrapped(runner.train_dataloader.dataset)
    # A stock data set's samples are made on attaching a pool; this copy never reads it.
    some = dataset.get_subset(list(estimate.spread(range(len(dataset)))))
    probes = estimate.needing_labels(attach_pool(some, LabelStore(Path(runner.work_dir))))
    images = round(len(dataset) * len(probes) / len(some))

    schedule = PassSchedule.of(runner, hook.burn_in, hook.interval)
    taught = sum(map(schedule.is_due, range(current_step(runner), schedule.length)))
    passes = taught + (runner.iter == 0)
    sam = estimate.sam_cost(hook.settings, probes, images, passes, device_of(runner))
    steps = estimate.teacher_steps(hook.settings.teacher_views) + hook.rule.needs_student / 3
    return sam._replace(seconds=sam.seconds + taught * images * steps * step_seconds)
