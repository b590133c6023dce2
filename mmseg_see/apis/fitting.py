"""Trains the fast recipe on a folder, without a config."""

import logging
import math
from collections.abc import Mapping, Sequence
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

from mmengine.config import Config

from ..annotations import ReadOptions, Sample, survey
from ..checkpoints.trained import Trained
from ..engine.checkpoint_hook import last_checkpoint
from ..engine.estimate import estimate_cost
from ..engine.progress_hook import QUIET
from ..outputs.folder import claim
from ..outputs.labels import LabelResults
from ..outputs.results import chosen_exports
from ..pseudo_labels.settings import LabelSettings
from ..utils import hardware
from ..utils.errors import InputError
from ..utils.files import PathLike, file_digest, text_digest
from ..utils.masks import encode_class_map
from .configs import FAST_RECIPE, LOADERS, label_settings, labelling_options, load_config
from .exporting import write_model
from .labelling import label_into, renumbered_for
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
    coco: bool = False,
    yolo: bool = False,
    labelme: bool = False,
    device: hardware.Device = None,
    reading: ReadOptions | None = None,
    options: Mapping[str, Any] | None = None,
    dry_run: bool = False,
) -> Path | None:
    """Train, label every image with the result, and return ``<out>/model.pth``.

    ``out`` also gets ``config.py`` and all that ``label`` writes. Called again with the
    same data and settings, it goes on where it stopped. An earlier model is moved aside.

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
    reading, device = reading or ReadOptions(), hardware.choose_device(device)
    shortcuts = {'sam.model': sam, 'sam.size': sam_size, 'cache.folder': cache and str(cache)}
    options = {name: x for name, x in shortcuts.items() if x is not None} | dict(options or {})
    found = survey(images, [(annotations, reading)]).require_sound()
    names = ['config.py', 'runs', 'model.pth', 'model.py']
    with claim(out, names, [images, annotations, val_images, val_masks]) as folder:
        results = LabelResults(folder, chosen_exports(coco=coco, yolo=yolo, labelme=labelme))
        found = renumbered_for(results, found, images, annotations, reading)
        logger.info(found.describe())
        if not dry_run:
            results.take_in(found.samples, found.classes)

        on_gpu = device.type == 'cuda'
        cfg = load_config(FAST_RECIPE, size=size or (GPU_SIZE if on_gpu else None))
        cfg.train_dataloader.num_workers = 4 if on_gpu else 0
        _size_schedule(cfg, found.samples, epochs)
        _set_classes(cfg, found.classes)
        # Where the files lie is left out, so that a moved folder goes on with its run.
        placeless = load_config(cfg, {k: v for k, v in options.items() if 'cache.' not in k})
        content = [[sample.key for sample in found.samples]]
        sources = [_source(annotations, reading)]
        if edited := _write_edited(results, found.samples):
            sources.append(
                _source(folder.path / 'edited', ReadOptions(pixels='labels', classes=found.classes))
            )
            content.append(edited)
        cfg.train_dataloader.dataset.update(images=_place(images), annotations=sources)
        if val_images is None or val_masks is None:
            cfg.val_dataloader = cfg.val_cfg = cfg.val_evaluator = None
        else:
            content.append(_validate_on(cfg, val_images, val_masks, reading, found.classes))
        cfg = load_config(cfg, QUIET | options)
        closing = _closing_settings(cfg, options)

        # The finished model's config stays until there is a new model.
        planned = 'planned_config.py' if folder.holds('model.pth') else 'config.py'
        if dry_run or planned == 'config.py':
            folder.reserve([planned])
            folder.write(planned, cfg.pretty_text)
        logger.info(estimate_cost(cfg, found.samples, closing, device))
        if dry_run:
            logger.info(f'Config: {folder.path / planned}')
            return None

        run = folder.path / 'runs' / text_digest(placeless.pretty_text, content)[:12]
        last = last_checkpoint(run)
        if last is None or last.name != f'epoch_{cfg.train_cfg.max_epochs}.pth':
            last = train(cfg, run, resume=last is not None, device=device)
        checkpoint = next(run.glob('best_*.pth'), last)
        assert checkpoint is not None
        write_model(Trained.load(checkpoint), folder)
        folder.write('config.py', cfg.pretty_text)
        teacher = Trained.load(checkpoint, role='teacher'), file_digest(checkpoint)
        label_into(results, found.samples, closing, device, teacher)
        return folder.path / 'model.pth'


def _size_schedule(cfg: Config, samples: list[Sample], epochs: int | None) -> None:
    """A small data set needs more epochs for as many steps, but no more passes."""
    steps = math.ceil(len(samples) / cfg.train_dataloader.batch_size)
    enough = min(MOST_EPOCHS, math.ceil(FEWEST_STEPS / steps))
    usual = cfg.train_cfg.max_epochs
    cfg.train_cfg.max_epochs = epochs or max(usual, enough)
    hook, stretch = cfg.default_hooks.pseudo_label, cfg.train_cfg.max_epochs / usual
    hook.update({name: max(1, round(hook[name] * stretch)) for name in ('burn_in', 'interval')})
    cfg.default_hooks.checkpoint.interval = cfg.train_cfg.val_interval = math.ceil(50 / steps)


def _set_classes(cfg: Config, classes: tuple[str, ...]) -> None:
    cfg.model.segmentor.decode_head.num_classes = len(classes)
    for name in LOADERS:
        cfg[name].dataset.metainfo = {'classes': classes}


def _write_edited(results: LabelResults, samples: Sequence[Sample]) -> list[str]:
    """Give the masks that were edited by hand a folder to train from; return their digests."""
    folder, names = results.folder, [s.name for s in samples if results.is_edited(s.name)]
    if names:
        folder.reserve(['edited'])
    files = {f'edited/{name}.png': name for name in names}
    for stale in [file for file in folder.ledger.digests if file.startswith('edited/')]:
        if stale not in files:
            folder.remove(stale)
    for file, name in files.items():
        folder.write(file, encode_class_map(results.read(name).classes))
    return [results.records[name].made_from for name in names]


def _validate_on(
    cfg: Config, images: PathLike, masks: PathLike, reading: ReadOptions, classes: tuple[str, ...]
) -> list[str]:
    """Return the keys of the validation images."""
    merge = len(classes) == 2
    reading = ReadOptions(
        pixels='masks', classes=reading.classes or (() if merge else classes), merge_classes=merge
    )
    for loader in (cfg.val_dataloader, cfg.test_dataloader):
        loader.dataset.update(images=_place(images), annotations=_source(masks, reading))
    cfg.default_hooks.checkpoint.update(save_best='S' if merge else 'mIoU', rule='greater')
    found = survey(images, [(masks, reading)], first_classes=classes).require_sound()
    return [sample.key for sample in found.samples]


def _closing_settings(cfg: Config, options: Mapping[str, Any]) -> LabelSettings:
    """Those that ``label --checkpoint`` would take. Without the hook, SAM is left out here too."""
    settings = label_settings(labelling_options(options))
    return settings if 'pseudo_label' in cfg.default_hooks else replace(settings, sam=None)


def _source(path: PathLike, reading: ReadOptions) -> dict[str, Any]:
    return {'path': _place(path), **asdict(reading)}


def _place(path: PathLike) -> str:
    return str(Path(path).absolute())
