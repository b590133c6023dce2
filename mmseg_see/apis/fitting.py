"""Trains a recipe on a folder, without a config."""

import json
import logging
from collections.abc import Mapping, Sequence
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

import torch
from mmengine.config import Config

from ..annotations import ReadOptions, Sample, Survey, survey
from ..annotations.class_lists import ClassList
from ..annotations.names import plain_name
from ..checkpoints.trained import Trained
from ..engine.checkpoint_hook import last_checkpoint
from ..engine.estimate import estimate_cost
from ..engine.progress_hook import QUIET
from ..outputs.folder import OutputFolder, claim
from ..outputs.labels import LabelResults
from ..outputs.results import chosen_exports
from ..pseudo_labels.settings import LabelSettings
from ..utils import hardware
from ..utils.errors import InputError, abridge
from ..utils.files import PathLike, text_digest
from ..utils.masks import encode_class_map
from .configs import label_settings, labelling_options, load_config
from .exporting import write_model
from .numbering import Inputs
from .recipes import hold_out, measure_scale, recipe_for
from .relabelling import label_into
from .self_check import self_check
from .shortcuts import with_shortcuts
from .training import train

EDITED, PLANNED, SELF_CHECK = 'edited', 'planned_config.py', 'self_check.json'
logger = logging.getLogger('mmseg_see')


def fit(
    images: PathLike,
    annotations: PathLike | None,
    out: PathLike,
    *,
    recipe: str = 'fast',
    val_images: PathLike | None = None,
    val_masks: PathLike | None = None,
    epochs: int | None = None,
    size: int | None = None,
    sam: str | None = None,
    sam_size: int | None = None,
    views: int | None = None,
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
        recipe: 'fast', or 'best', which has a larger network and takes several times as long.
        val_images: Images to validate on. The best epoch is then the model. Without them, a
            few annotated images are held out, to check the model on.
        val_masks: Their masks.
        epochs: By default the recipe's, or more for a small data set.
        size: The side of the training crops; by default the recipe's, or larger on a GPU.
        options: Any settings of the config, by dotted name.
        dry_run: Only print the expected cost and write the config.

    The other arguments are those of ``label``.
    """
    if (val_images is None) != (val_masks is None):
        raise InputError('Validation needs both --val-images and --val-masks.')
    if epochs is not None and epochs < 1:
        raise InputError(f'epochs is {epochs}; use 1 or more.')
    options = with_shortcuts(options, sam, sam_size, views, cache)
    inputs = Inputs(images, annotations, reading or ReadOptions(), out)
    device, found = hardware.choose_device(device), inputs.survey()
    names = ['config.py', 'runs', 'model.pth', 'model.py', SELF_CHECK]
    with claim(out, names, [images, annotations, val_images, val_masks]) as folder:
        results = LabelResults(folder, chosen_exports(coco=coco, yolo=yolo, labelme=labelme))
        results.take_in(found.samples)
        found = inputs.keeping(results.classes_to_keep({s.name for s in found.samples}), found)
        logger.info(found.describe())

        cfg = recipe_for(recipe, found, epochs, size, device)
        closing = _closing_settings(load_config(cfg, options), options)
        measure_scale(cfg, found.samples, closing, device)
        # A run is named by settings and contents, not places, so it goes on after a move.
        settings = load_config(cfg, {k: v for k, v in options.items() if 'cache' not in k})
        contents, held_out = _train_on(cfg, inputs, found, results), []
        if val_images is None or val_masks is None:
            cfg.val_dataloader = cfg.val_cfg = cfg.val_evaluator = None
            held_out = hold_out(cfg, [s for s in found.samples if not results.is_edited(s.name)])
        else:
            contents += _validate_on(cfg, val_images, val_masks, inputs.reading, found.classes)
        cfg = load_config(cfg, QUIET | options)
        text = cfg.pretty_text
        plan = _write_plan(text, folder)
        logger.info(estimate_cost(cfg, found.samples, closing, device))
        if dry_run:
            logger.info(f'Config: {plan}')
            return None

        run = folder.path / 'runs' / text_digest(settings.to_dict(), contents)[:12]
        checkpoint = _finish_run(cfg, run, device)
        write_model(Trained.load(checkpoint), folder)
        folder.write('config.py', text)
        if folder.holds(PLANNED):
            folder.remove(PLANNED)
        results.set_classes(found.classes)
        teacher = Trained.load(checkpoint, role='teacher')
        label_into(results, found.samples, closing, device, teacher)
        _check_on(held_out, checkpoint, folder, device)
        return folder.path / 'model.pth'


def _train_on(cfg: Config, inputs: Inputs, found: Survey, results: LabelResults) -> list[str]:
    """Return the digests of the training images, their annotations and their edited masks."""
    sources = [_source(*source) for source in inputs.sources]
    edited = [sample.name for sample in found.samples if results.is_edited(sample.name)]
    _write_edited(results, edited, found.classes)
    if edited:
        as_indices = ReadOptions(pixels='labels', classes=found.classes)
        sources.append(_source(results.folder.path / EDITED, as_indices))
    cfg.train_dataloader.dataset.update(images=_place(inputs.images), annotations=sources)
    return [s.key for s in found.samples] + [results.records[name].made_from for name in edited]


def _write_edited(results: LabelResults, names: Sequence[str], classes: Sequence[str]) -> None:
    """Give the masks that were edited by hand a folder to train from."""
    folder, files = results.folder, {f'{EDITED}/{name}.png': name for name in names}
    if names:
        folder.reserve([EDITED])
    for file in list(folder.ledger.digests):
        if file.startswith(f'{EDITED}/') and file not in files:
            folder.remove(file)
    for file, name in files.items():
        folder.write(file, encode_class_map(results.read(name, classes).classes))


def _validate_on(
    cfg: Config, images: PathLike, masks: PathLike, reading: ReadOptions, classes: tuple[str, ...]
) -> list[str]:
    """Return the digests of the validation images and their masks."""
    reading = _reading_of_masks(Path(masks), reading, classes)
    found = survey(images, [(masks, reading)], first_classes=classes).require_sound()
    if unknown := found.classes[len(classes) :]:
        raise InputError(
            f'{masks}: has the classes {abridge(unknown)}, which the annotations lack. '
            'List them with --classes, or name them with --background.'
        )
    for loader in (cfg.val_dataloader, cfg.test_dataloader):
        loader.dataset.update(images=_place(images), annotations=_source(masks, reading))
    measure = 'mIoU' if len(classes) > 2 else 'S'
    cfg.default_hooks.checkpoint.update(save_best=measure, rule='greater')
    return ['validation', *(sample.key for sample in found.samples)]


def _reading_of_masks(masks: Path, reading: ReadOptions, classes: tuple[str, ...]) -> ReadOptions:
    """Their values mean what their own list says, or else what they mean in training."""
    own = ClassList.near(masks) if masks.is_dir() else None
    named = set(map(plain_name, (own or reading.class_list).names))
    return ReadOptions(
        pixels='masks',
        classes=() if own else reading.classes or (classes if len(classes) > 2 else ()),
        foreground=[name for name in reading.foreground if plain_name(name) in named],
        background=[name for name in reading.background if plain_name(name) in named],
        merge_classes=len(classes) == 2,
    )


def _write_plan(config_text: str, folder: OutputFolder) -> Path:
    """A finished model's config stays until there is a new model."""
    name = PLANNED if folder.holds('model.pth') else 'config.py'
    folder.reserve([name])
    folder.write(name, config_text)
    return folder.path / name


def _finish_run(cfg: Config, run: Path, device: torch.device) -> Path:
    """Train whatever is left of it, and return its best checkpoint, or else its last."""
    last = last_checkpoint(run)
    if last is None or last.name != f'epoch_{cfg.train_cfg.max_epochs}.pth':
        last = train(cfg, run, resume=last is not None, device=device)
    assert last is not None
    return next(run.glob('best_*.pth'), last)


def _check_on(
    held_out: Sequence[Sample], checkpoint: Path, folder: OutputFolder, device: torch.device
) -> None:
    if held_out:
        checked = self_check(checkpoint, held_out, device)
        folder.write(SELF_CHECK, json.dumps(checked._asdict(), indent=2))
        logger.info(checked.describe())
    elif folder.holds(SELF_CHECK):  # it is of an earlier model
        folder.remove(SELF_CHECK)


def _closing_settings(cfg: Config, options: Mapping[str, Any]) -> LabelSettings:
    """Those that ``label --checkpoint`` would take. Without the hook, SAM is left out here too."""
    settings = label_settings(labelling_options(options))
    return settings if 'pseudo_label' in cfg.default_hooks else replace(settings, sam=None)


def _source(path: PathLike, reading: ReadOptions) -> dict[str, Any]:
    return {'path': _place(path), **asdict(reading)}


def _place(path: PathLike) -> str:
    return str(Path(path).absolute())
