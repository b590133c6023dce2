"""Labels the training images with SAM at intervals, and keeps the pool."""

import logging
import shutil
import time
from typing import Any

import torch
from mmengine import dist
from mmengine.hooks import Hook
from mmengine.logging import print_log
from mmengine.runner import Runner
from mmseg.registry import HOOKS
from torch import Tensor

from ..annotations import Sample, Supervision
from ..checkpoints.format import LEARNT_KEY, POOL_KEY
from ..datasets.stock import attach_pool, training_size, true_masks
from ..pseudo_labels.ablations import PromptSchedule
from ..pseudo_labels.passes import Tally
from ..pseudo_labels.pool import PoolRule
from ..pseudo_labels.prompts import Prompter
from ..pseudo_labels.settings import LabelSettings
from ..pseudo_labels.store import LabelStore
from ..quick_teacher.study import Learnt
from ..utils.errors import InputError, TrainingError
from . import ranks
from .access import (
    counts_iterations,
    device_of,
    require_matching_classes,
    restart_loader,
    see_model,
)
from .labelling_passes import LabellingPasses, source_at
from .pass_schedule import PassSchedule, Steps, current_step
from .visualization import log_figures


@HOOKS.register_module()
class PseudoLabelHook(Hook):
    """Runs section III-A of the paper over the un-augmented training images.

    The first pass, before any training, uses the annotations and the quick teacher, if that
    is on. Steps are epochs, or iterations under an iteration-based loop.

    Args:
        size: Height and width of the labels and of the teacher's input. If the pipeline
            starts with ``LoadAtScale``, both take its size, and only prompts are built at this one.
        burn_in: Steps before the teacher first prompts SAM; by default an epoch's.
        interval: Steps between its passes. None never asks the teacher: WS-SAM.
        pool: Settings of ``PoolRule``.
        precision: Of the teacher while it labels.
        score_masks: A folder of true masks, or its name within the training set, to
            log the labels' IoU against. They reach nothing but the log.
        draw: Send this many images of each pass to the visualiser.
        compete: An ablation, like ``prompter.staged``; see ``PromptSchedule``.
        **settings: Those of ``LabelSettings``: sam, cache, views, prompter and so on.
    """

    def __init__(
        self,
        size: tuple[int, int] = (352, 352),
        burn_in: Steps = 'epoch',
        interval: Steps | None = 'epoch',
        pool: dict[str, Any] | None = None,
        precision: str = 'auto',
        score_masks: str | None = None,
        draw: int = 0,
        compete: bool = False,
        **settings: Any,
    ) -> None:
        for steps in (burn_in, interval) if interval is not None else (burn_in,):
            if steps != 'epoch' and not (isinstance(steps, int) and steps >= 1):
                raise InputError(f"burn_in and interval must be 1 or more, or 'epoch': {steps!r}.")
        self.size = (size[0], size[1])
        self.burn_in, self.interval = burn_in, interval
        self.rule = PoolRule(**pool or {})
        self.precision, self.score_masks, self.draw = precision, score_masks, draw
        prompter = dict(settings.get('prompter') or {})
        self.ablation = PromptSchedule(prompter.pop('staged', False), compete)
        self.settings = LabelSettings.parse(settings | {'prompter': prompter})
        self.store: LabelStore | None = None
        self._stored_pool: Tensor | None = None
        self._ever_accepted = False
        self.learnt = Learnt()

    def after_load_checkpoint(self, runner: Runner, checkpoint: dict[str, Any]) -> None:
        self._stored_pool = checkpoint.get(POOL_KEY)
        if LEARNT_KEY in checkpoint:
            self.learnt = Learnt.from_bytes(checkpoint[LEARNT_KEY].cpu().numpy().tobytes())

    def before_save_checkpoint(self, runner: Runner, checkpoint: dict[str, Any]) -> None:
        if self.store is not None:
            checkpoint[POOL_KEY] = self.store.pack(sample.key for sample in self.samples)
        if self.learnt.head or self.learnt.tracer:
            stored = bytearray(self.learnt.to_bytes())
            checkpoint[LEARNT_KEY] = torch.frombuffer(stored, dtype=torch.uint8)

    def before_train(self, runner: Runner) -> None:
        see_model(runner)
        require_matching_classes(runner, runner.train_dataloader)
        self.schedule = PassSchedule.of(runner, self.burn_in, self.interval)
        # Each run has its own folder, so an earlier run's labels cannot leak in.
        self.store = LabelStore(ranks.fresh_folder(runner, 'pool'))
        dataset = runner.train_dataloader.dataset
        samples = attach_pool(dataset, self.store)
        if all(sample.supervision is Supervision.NONE for sample in samples):
            raise InputError('No training image has an annotation.')
        self.samples = [s for s in samples if s.supervision is not Supervision.COMPLETE]
        self.passes = LabellingPasses(
            runner,
            self.store,
            self.rule,
            self.settings,
            # Full masks need no SAM, which is a large download.
            self.settings.build_embedder(device_of(runner)) if self.samples else None,
            self.size,
            training_size(dataset),
            self.precision,
            true_masks(dataset, self.score_masks) if self.score_masks else {},
            self.draw,
        )
        if runner.iter > 0:
            self._restore_pool()
        else:
            learnt = self.passes.study(samples) if runner.rank == 0 else Learnt()
            self.learnt = Learnt.from_bytes(ranks.gather(learnt.to_bytes())[0])
        self._stored_pool = None
        self._label_newcomers(runner)
        self._set_burn_in(runner)
        restart_loader(runner)

    def before_train_epoch(self, runner: Runner) -> None:
        if not counts_iterations(runner):
            self._label_if_due(runner)

    def before_train_iter(self, runner: Runner, *_: Any, **__: Any) -> None:
        if counts_iterations(runner):
            self._label_if_due(runner)

    def after_run(self, runner: Runner) -> None:
        ranks.wait_for_all()
        if self.store is not None and dist.is_main_process():
            shutil.rmtree(self.store.folder)  # the last checkpoint holds it
        self.store = None

    def _restore_pool(self) -> None:
        assert self.store is not None
        if self._stored_pool is None:
            raise InputError('The checkpoint holds no label pool; use load_from, not resume.')
        keys = [sample.key for sample in self.samples]
        stale = self.store.unpack(self._stored_pool, keys) if dist.is_main_process() else 0
        stale = ranks.gather(stale)[0]
        self._ever_accepted = any(self.store.read_entry(key).accepted.any() for key in keys)
        if stale:
            message = f'{stale} images or annotations changed; their labels were dropped.'
            print_log(message, 'current', logging.WARNING)

    def _label_newcomers(self, runner: Runner) -> None:
        """All images at first; after a resume, those that are new or have changed."""
        assert self.store is not None
        new = [sample for sample in self.samples if sample.key not in self.store]
        ranks.wait_for_all()  # or a quick rank's new labels would shorten a slow one's list
        prompted = [s for s in new if self.learnt.head or s.supervision is Supervision.SPARSE]
        if prompted and self.passes.embedder is not None:
            self._run_pass(runner, prompted, 0, self.ablation.first(self.settings.prompter))
        # The teacher has labelled the others, and may have no pass left.
        if new and self.schedule.is_between_passes(current_step(runner)):
            self._ask_teacher(runner, new)

    def _set_burn_in(self, runner: Runner) -> None:
        """Unlabelled images teach nothing until a teacher has labelled them."""
        batches = runner.train_dataloader.batch_sampler
        if hasattr(batches, 'labelled_only') and not counts_iterations(runner):
            batches.labelled_only = runner.epoch < self.schedule.burn_in and not self.learnt.head

    def _label_if_due(self, runner: Runner) -> None:
        self._set_burn_in(runner)
        if self.samples and self.schedule.is_due(current_step(runner)):
            self._ask_teacher(runner, self.samples)

    def _ask_teacher(self, runner: Runner, samples: list[Sample]) -> None:
        step = current_step(runner)
        for prompter in self.ablation.at(self.settings.prompter, self.schedule.progress(step)):
            self._run_pass(runner, samples, step, prompter)

    def _run_pass(
        self, runner: Runner, samples: list[Sample], step: int, prompter: Prompter
    ) -> None:
        """Each rank labels its share."""
        started = time.perf_counter()
        ours = samples[dist.get_rank() :: dist.get_world_size()]
        tally = sum(ranks.gather(self.passes.run(ours, step, prompter, self.learnt)), Tally())
        seconds = time.perf_counter() - started
        title = f'step {step} ({source_at(step)}, {len(samples)} images, {seconds:.0f} s)'
        log_figures(runner, title, tally.figures())

        self._ever_accepted |= tally.usable > 0
        if not self._ever_accepted and self.schedule.teacher_had_its_chance(step):
            raise TrainingError(
                f'No pseudo-label has been accepted: {tally.reasons()}. Look at the '
                'annotations with `mmseg-see check`, give the teacher a longer burn_in, '
                'or loosen judge.tau_a and judge.tau_r.'
            )
