"""Fits a recipe's config to a folder: its classes, its number of images, its objects' sizes."""

import logging
import math
from collections.abc import Sequence
from statistics import median_low

import numpy as np
import torch
from mmengine.config import Config

from ..annotations import Sample, Supervision, Survey
from ..checkpoints.trained import resize_step
from ..pseudo_labels.object_sizes import small_object_length
from ..pseudo_labels.settings import LabelSettings
from ..utils.errors import require_choice
from .configs import FAST_RECIPE, LOADERS, load_config

RECIPES = {'fast': FAST_RECIPE, 'best': '_base_/best.py'}
GPU_SIZE = 336
STEPS_PER_EPOCH = 50  # a folder with fewer trains for more epochs than the recipe says
MOST_EPOCHS = 100
SMALLEST_SHARE = 0.12  # of the network's input: an object then spans two or three patches
TILING_FROM = 1.4  # a smaller enlargement is not worth four tiles
LONGEST_SIDE = 2048
HELD_OUT_SHARE, MOST_HELD_OUT, FEWEST_TO_HOLD_OUT = 0.08, 30, 20
logger = logging.getLogger('mmseg_see')


def recipe_for(
    name: str, found: Survey, epochs: int | None, size: int | None, device: torch.device
) -> Config:
    """The recipe of that name, sized to the data and the hardware."""
    require_choice('recipe', name, RECIPES)
    on_gpu = device.type == 'cuda'
    cfg = load_config(RECIPES[name], size=size or (GPU_SIZE if on_gpu else None))
    cfg.train_dataloader.num_workers = 4 if on_gpu else 0
    _size_schedule(cfg, found.samples, epochs)
    cfg.model.segmentor.decode_head.num_classes = len(found.classes)
    for loader in LOADERS:
        cfg[loader].dataset.metainfo = {'classes': found.classes}
    return cfg


def _size_schedule(cfg: Config, samples: Sequence[Sample], epochs: int | None) -> None:
    """A small data set needs more epochs for as many steps, but no more passes."""
    hook, usual = cfg.default_hooks.pseudo_label, cfg.train_cfg.max_epochs
    if hook.interval is None and any(s.supervision is Supervision.NONE for s in samples):
        # Unannotated images need the mean teacher: one pass, halfway through.
        hook.interval = hook.burn_in
    steps = math.ceil(len(samples) / cfg.train_dataloader.batch_size)
    enough = min(MOST_EPOCHS, math.ceil(usual * STEPS_PER_EPOCH / steps))
    cfg.train_cfg.max_epochs = epochs = epochs or max(usual, enough)
    for name in ('burn_in', 'interval'):
        hook[name] = hook[name] and math.ceil(hook[name] * epochs / usual)
    cfg.default_hooks.checkpoint.interval = cfg.train_cfg.val_interval = math.ceil(50 / steps)


def measure_scale(
    cfg: Config, samples: Sequence[Sample], settings: LabelSettings, device: torch.device
) -> None:
    """``fit_scale``, to the objects of these images."""
    needs_sam = any(sample.supervision is Supervision.SPARSE for sample in samples)
    embedder = settings.build_embedder(device) if needs_sam else None
    labeller = settings.build_labeller(embedder, np.random.default_rng(0))
    if small_object := small_object_length(samples, labeller):
        fit_scale(cfg, small_object, median_low(max(sample.size) for sample in samples))


def fit_scale(cfg: Config, small_object: float, image_side: int) -> None:
    """Train on crops and predict in tiles, if the whole image would show objects too small.

    Args:
        small_object: The length of a small object, as a share of its image's longer side.
        image_side: A typical image's longer side in pixels.
    """
    tile = max(resize_step(cfg.test_pipeline)['scale'])
    wanted = min(tile * SMALLEST_SHARE / small_object, 2 * image_side, LONGEST_SIDE)
    side = 32 * round(wanted / 32)
    if side < TILING_FROM * tile:
        return
    logger.info(f'Objects are small, so the model sees images {side} pixels long, in tiles.')
    stride = tile * 4 // 5
    cfg.model.segmentor.test_cfg = {
        'mode': 'slide',
        'crop_size': (tile, tile),
        'stride': (stride, stride),
    }
    pipelines = [cfg.train_pipeline, cfg.test_pipeline, cfg.tta_pipeline]
    for pipeline in pipelines + [cfg[loader].dataset.pipeline for loader in LOADERS]:
        for step in pipeline:
            if step['type'] in ('LoadAtScale', 'Resize'):
                step.update(scale=(side, side), keep_ratio=True)
            elif step['type'] == 'RandomWindow':
                step.update(span=(0.8, 1.25))
    cfg.val_dataloader.batch_size = cfg.test_dataloader.batch_size = 1  # their shapes now differ


def hold_out(cfg: Config, samples: Sequence[Sample]) -> list[Sample]:
    """Keep some annotated images out of training, if there are enough; return them."""
    annotated = [sample for sample in samples if sample.supervision is not Supervision.NONE]
    if len(annotated) < FEWEST_TO_HOLD_OUT:
        return []
    # Full masks teach the most, so they go last. Digests outlast a renaming.
    annotated.sort(key=lambda sample: (sample.supervision is Supervision.COMPLETE, sample.digest))
    count = min(MOST_HELD_OUT, round(HELD_OUT_SHARE * len(annotated)))
    unseen = set().union(*map(_classes_in, annotated[:count]))
    for sample in annotated[count:]:
        if not unseen:
            break
        unseen -= _classes_in(sample)
    # The only images of a rare class must be trained on.
    held_out = [sample for sample in annotated[:count] if not unseen & _classes_in(sample)]
    cfg.train_dataloader.batch_sampler.held_out = [sample.name for sample in held_out]
    return held_out


def _classes_in(sample: Sample) -> set[int]:
    return {item.category for item in sample.read_annotation().objects}
