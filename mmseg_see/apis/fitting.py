"""Trains the fast recipe on a folder, without a config."""

import logging
import math
from collections.abc import Mapping
from dataclasses import asdict
from pathlib import Path
from typing import Any

from mmengine.config import Config

from ..annotations import ReadOptions, Sample, survey
from ..engine.checkpoint_hook import last_checkpoint
from ..engine.estimate import estimate_cost
from ..engine.progress_hook import QUIET
from ..utils import hardware
from ..utils.errors import InputError
from ..utils.files import PathLike, text_digest, write_atomically
from ..utils.outputs import claim
from .configs import FAST_RECIPE, TRAINED_TEACHER_VIEWS, labeller_settings, load_config
from .exporting import export
from .labelling import OUTPUTS, label
from .training import train

FEWEST_STEPS, MOST_EPOCHS = 400, 100
GPU_SIZE = 336
logger = logging.getLogger('mmseg_see')


def fit(
    images: PathLike,
    annotations: PathLike,
    out: PathLike,
    *,
    val_images: PathLike | None = None,
    val_masks: PathLike | None = None,
    epochs: int | None = None,
    size: int | None = None,
    sam: str | None = None,
    sam_size: int | None = None,
    cache: PathLike | None = None,
    reading: ReadOptions | None = None,
    options: Mapping[str, Any] | None = None,
    dry_run: bool = False,
) -> Path | None:
    """Train, label every image with the result, and return ``<out>/model.pth``.

    ``out`` also gets ``config.py`` and all that ``label`` writes. Called again with the
    same data and settings, it goes on where it stopped.

    Args:
        val_images: Images to validate on. The best epoch is then the model.
        val_masks: Their masks.
        epochs: By default the recipe's, or more for a small data set.
        size: The side of the training crops; by default the recipe's, or larger on a GPU.
        options: Any settings of the config, by dotted name.
        dry_run: Only print the expected cost and write the config.

    The other arguments are those of ``label``.
    """
    if (val_images is None) != (val_masks is None):
        raise InputError('Validation needs both --val-images and --val-masks.')
    reading = reading or ReadOptions()
    found = survey(images, [(annotations, reading)]).require_sound()
    logger.info(found.describe())
    names = ['config.py', 'runs', 'model.pth', 'model.py', *OUTPUTS]
    folder = claim(out, names, [images, annotations, val_images, val_masks])

    on_gpu = hardware.default_device().type == 'cuda'
    cfg = load_config(FAST_RECIPE, size=size or (GPU_SIZE if on_gpu else None), sam=sam)
    _size_schedule(cfg, found.samples, epochs)
    hook = cfg.default_hooks.pseudo_label
    hook.sam.size = sam_size or hook.sam.size
    hook.cache.folder = cache and str(cache)
    cfg.train_dataloader.num_workers = 4 if on_gpu else 0
    cfg.train_dataloader.dataset.update(_paths(images, annotations, asdict(reading)))
    if val_images is None or val_masks is None:
        cfg.val_dataloader = cfg.val_cfg = cfg.val_evaluator = None
        cfg.test_dataloader = cfg.test_cfg = cfg.test_evaluator = None
    else:
        for loader in (cfg.val_dataloader, cfg.test_dataloader):
            loader.dataset.update(_paths(val_images, val_masks, {'pixels': 'masks'}))
        cfg.default_hooks.checkpoint.update(save_best='S', rule='greater')
    cfg = load_config(cfg, QUIET | dict(options or {}))
    write_atomically(folder / 'config.py', cfg.pretty_text)
    logger.info(estimate_cost(cfg, found.samples, TRAINED_TEACHER_VIEWS))
    if dry_run:
        return None

    run = folder / 'runs' / text_digest(cfg.pretty_text, [s.key for s in found.samples])[:12]
    last = last_checkpoint(run)
    if last is None or last.name != f'epoch_{cfg.train_cfg.max_epochs}.pth':
        last = train(cfg, run, resume=last is not None)
    checkpoint = next(run.glob('best_*.pth'), last)
    assert checkpoint is not None
    export(checkpoint, folder, onnx=False)
    hook, (_, recipe) = cfg.default_hooks.pseudo_label, labeller_settings({})
    changed = {name: hook[name] for name in recipe if hook[name] != recipe[name]}
    label(images, annotations, folder, checkpoint=checkpoint, reading=reading, options=changed)
    return folder / 'model.pth'


def _size_schedule(cfg: Config, samples: list[Sample], epochs: int | None) -> None:
    """A small data set needs more epochs for as many steps, but no more passes."""
    steps = math.ceil(len(samples) / cfg.train_dataloader.batch_size)
    enough = min(MOST_EPOCHS, math.ceil(FEWEST_STEPS / steps))
    usual = cfg.train_cfg.max_epochs
    cfg.train_cfg.max_epochs = epochs or max(usual, enough)
    hook, stretch = cfg.default_hooks.pseudo_label, cfg.train_cfg.max_epochs / usual
    hook.update({name: max(1, round(hook[name] * stretch)) for name in ('burn_in', 'interval')})
    cfg.default_hooks.checkpoint.interval = cfg.train_cfg.val_interval = math.ceil(50 / steps)


def _paths(images: PathLike, annotations: PathLike, reading: dict[str, Any]) -> dict[str, Any]:
    return {
        'images': str(Path(images).absolute()),
        'annotations': {'path': str(Path(annotations).absolute()), **reading},
    }
