"""Labels the training images with SAM at intervals, and keeps the pool."""

import logging
import shutil
import time
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from mmengine import dist
from mmengine.hooks import Hook
from mmengine.logging import print_log
from mmengine.runner import Runner
from mmseg.registry import HOOKS
from torch import Tensor

from ..annotations import ReadOptions, Sample, layout, survey
from ..checkpoints.format import POOL_KEY
from ..datasets.dataset import SEEDataset
from ..models.inference import FrozenSegmentor
from ..pseudo_labels.labeller import Labeller, Round
from ..pseudo_labels.passes import Tally, refresh_pool
from ..pseudo_labels.pool import PoolRule
from ..pseudo_labels.store import LabelStore
from ..utils.errors import InputError, TrainingError
from ..utils.progress import chunks, progress
from . import ranks
from .access import counts_iterations, restart_loader, see_model
from .visualization import log_label


@HOOKS.register_module()
class PseudoLabelHook(Hook):
    """Runs section III-A of the paper over the un-augmented training images.

    The first pass, before any training, uses the annotations alone. Steps are epochs,
    or iterations under an iteration-based loop.

    Args:
        size: Height and width of the labels and of the teacher's input.
        burn_in: Steps before the teacher first prompts SAM.
        interval: Steps between its passes. None never asks the teacher: WS-SAM.
        pool: Settings of ``PoolRule``.
        precision: Of the teacher while it labels.
        score_masks: A folder of true masks, or its name within the training set, to
            log the labels' IoU against. They reach nothing but the log.
        draw: Send this many images of each pass to the visualiser.
        compete: Offer the pool one label per prompt set, each from a pass of its own.
        **labeller: Arguments of ``Labeller``: sam, cache, views, prompter and so on.
    """

    def __init__(
        self,
        size: tuple[int, int] = (352, 352),
        burn_in: int = 1,
        interval: int | None = 1,
        pool: dict[str, Any] | None = None,
        precision: str = 'auto',
        score_masks: str | None = None,
        draw: int = 0,
        compete: bool = False,
        **labeller: Any,
    ) -> None:
        if burn_in < 1 or (interval is not None and interval < 1):
            raise InputError('burn_in and interval must be 1 or more.')
        self.size = (size[0], size[1])
        self.burn_in, self.interval = burn_in, interval
        self.rule = PoolRule(**pool or {})
        self.precision, self.score_masks, self.draw = precision, score_masks, draw
        self.labeller = Labeller(**labeller)
        self.compete = compete
        self.store: LabelStore | None = None
        self._stored_pool: Tensor | None = None
        self._ever_accepted = False

    def after_load_checkpoint(self, runner: Runner, checkpoint: dict[str, Any]) -> None:
        self._stored_pool = checkpoint.get(POOL_KEY)

    def before_save_checkpoint(self, runner: Runner, checkpoint: dict[str, Any]) -> None:
        if self.store is not None:
            checkpoint[POOL_KEY] = self.store.pack(sample.key for sample in self.samples)

    def before_train(self, runner: Runner) -> None:
        see_model(runner)
        dataset = runner.train_dataloader.dataset
        if not isinstance(dataset, SEEDataset):
            raise InputError('PseudoLabelHook needs a SEEDataset, without a wrapper.')
        self.samples = [sample for sample in dataset.samples if sample.kind != 'mask']
        if all(sample.kind == 'unlabelled' for sample in dataset.samples):
            raise InputError('No training image has an annotation.')
        self._truths = self._find_truths(dataset)
        # Each run has its own folder, so an earlier run's labels cannot leak in.
        self.store = dataset.label_store = LabelStore(ranks.fresh_folder(runner, 'pool'))
        has_news = runner.iter == 0 or self._restore_pool()
        self._stored_pool = None
        fresh = [s for s in self.samples if s.kind != 'unlabelled' and s.key not in self.store]
        ranks.wait_for_all()
        if has_news and fresh and self.labeller.embedder is not None:
            self._run_pass(runner, fresh, step=0)
        self._set_burn_in(runner)
        restart_loader(runner)

    def before_train_epoch(self, runner: Runner) -> None:
        if not counts_iterations(runner):
            self._label_if_due(runner, runner.epoch)

    def before_train_iter(self, runner: Runner, *_: Any, **__: Any) -> None:
        if counts_iterations(runner):
            self._label_if_due(runner, runner.iter)

    def after_run(self, runner: Runner) -> None:
        ranks.wait_for_all()
        if self.store is not None and dist.is_main_process():
            shutil.rmtree(self.store.folder)  # the last checkpoint holds it
        self.store = None

    def _restore_pool(self) -> bool:
        """Return whether images or annotations have changed since it was saved."""
        assert self.store is not None
        if self._stored_pool is None:
            raise InputError('The checkpoint holds no label pool; use load_from, not resume.')
        keys = [sample.key for sample in self.samples]
        stale = self.store.unpack(self._stored_pool, keys) if dist.is_main_process() else 0
        stale = ranks.gather(stale)[0]
        self._ever_accepted = any(self.store.read_codes(key)[1].any() for key in keys)
        if stale:
            message = f'{stale} images or annotations changed; their labels were dropped.'
            print_log(message, 'current', logging.WARNING)
        return stale > 0

    def _set_burn_in(self, runner: Runner) -> None:
        """Unlabelled images teach nothing until the teacher has labelled them."""
        batches = runner.train_dataloader.batch_sampler
        if hasattr(batches, 'labelled_only') and not counts_iterations(runner):
            batches.labelled_only = runner.epoch < self.burn_in

    def _label_if_due(self, runner: Runner, step: int) -> None:
        self._set_burn_in(runner)
        since = step - self.burn_in
        if self.samples and self.interval and since >= 0 and since % self.interval == 0:
            every = self.labeller.prompter.sets
            for sets in chunks(every, 1) if self.compete else [every]:
                self._run_pass(runner, self.samples, step, sets)

    def _run_pass(
        self, runner: Runner, samples: list[Sample], step: int, sets: Sequence[str] | None = None
    ) -> None:
        assert self.store is not None
        started = time.perf_counter()
        steps = runner.max_iters if counts_iterations(runner) else runner.max_epochs
        teacher = student = None
        if step > 0:
            model = see_model(runner)
            ranks.share_buffers(model.student, model.teacher)
            teacher = FrozenSegmentor(model.teacher, model.data_preprocessor, self.precision)
            if self.rule.needs_student:
                student = FrozenSegmentor(model.student, model.data_preprocessor, self.precision)
        round_ = Round(self.size, teacher, student, (runner.seed, step), step / steps, sets)

        ours = samples[dist.get_rank() :: dist.get_world_size()]
        source = 'teacher' if step else 'annotations'
        tally = Tally()
        results = self.labeller.label(ours, round_)
        for index, result in enumerate(progress(results, f'Labelling ({source})', len(ours))):
            truth = self._truths.get(result.sample.path)
            tally += refresh_pool(result, self.store, self.rule, self.labeller.judge, truth)
            if index < self.draw and dist.is_main_process():
                log_label(runner, result, teacher)
        tally = sum(ranks.gather(tally), Tally())

        figures = tally.figures()
        summary = ', '.join(f'{name} {value:.3f}' for name, value in figures.items())
        seconds = time.perf_counter() - started
        runner.logger.info(
            f'Pseudo-labels at step {step} ({source}, {len(samples)} images, '
            f'{seconds:.0f} s): {summary}'
        )
        scalars = {f'pseudo_labels/{name}': value for name, value in figures.items()}
        runner.visualizer.add_scalars(scalars, step=runner.iter)
        self._stop_if_hopeless(tally, step, steps)

    def _stop_if_hopeless(self, tally: Tally, step: int, steps: int) -> None:
        """Give the teacher a quarter of the run, and at least one pass, to help."""
        self._ever_accepted |= tally.usable > 0
        upcoming = step + (self.interval or steps) if step else self.burn_in
        is_last = self.interval is None or upcoming >= steps
        if not self._ever_accepted and (is_last or (step > self.burn_in and step >= steps / 4)):
            raise TrainingError(
                f'No pseudo-label has been accepted: {tally.reasons()}. Look at the '
                'annotations with `mmseg-see check`, give the teacher a longer burn_in, '
                'or loosen judge.tau_a and judge.tau_r.'
            )

    def _find_truths(self, dataset: SEEDataset) -> dict[Path, Sample]:
        truths: dict[Path, Sample] = {}
        if self.score_masks is None:
            return truths
        wanted = {sample.path for sample in self.samples}
        for folder in dataset.find_sets().values():
            given = Path(self.score_masks)
            masks = given if given.is_dir() else layout.require(folder, self.score_masks)
            found = survey(
                layout.require(folder, dataset.images),
                [(masks, ReadOptions(pixels='masks'))],
                lambda samples: [s for s in samples if s.entries and s.path in wanted],
            )
            truths |= {sample.path: sample for sample in found.require_sound().samples}
        return truths
