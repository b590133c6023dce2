"""Loading the shipped configs, and the edits that commands make to them."""

import copy
import difflib
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from mmengine.config import Config, ConfigDict

from ..pseudo_labels.settings import PARTS, LabelSettings
from ..utils.errors import InputError
from ..utils.files import PathLike

FAST_RECIPE = '_base_/fast.py'
LOADERS = ('train_dataloader', 'val_dataloader', 'test_dataloader')
HOOK = 'default_hooks.pseudo_label'
TRAINED_TEACHER_VIEWS = 1  # once it is trained, a second view adds time and hardly any IoU
RUNNER_HOOKS = ('runtime_info', 'timer', 'sampler_seed', 'logger', 'param_scheduler', 'checkpoint')
# What the Runner reads, beside the keys that every config here has.
OPTIONAL_KEYS = (
    'work_dir', 'custom_hooks', 'compile', 'auto_scale_lr', 'find_unused_parameters',
    'sync_bn', 'model_wrapper_cfg', 'experiment_name', 'activation_checkpointing',
    'efficient_conv_bn_eval', 'data_root', 'randomness', 'load_from', 'resume',
)  # fmt: skip


def config_folder() -> Path:
    package = Path(__file__).parents[1]
    installed = package / 'configs'
    return installed if installed.is_dir() else package.parent / 'configs'


def find_config(name: PathLike) -> Path:
    """A file, or a shipped config by its path or bare name."""
    if Path(name).is_file():
        return Path(name)
    shipped = {path.stem: path for path in config_folder().rglob('*.py')}
    stem = Path(name).name.removesuffix('.py')
    if stem not in shipped:
        close = ', '.join(difflib.get_close_matches(stem, shipped))
        raise InputError(f'{name}: no such config.' + (f' Shipped: {close}.' if close else ''))
    return shipped[stem]


def load_config(
    config: PathLike | Config,
    options: Mapping[str, Any] | None = None,
    data_root: PathLike | None = None,
    size: int | tuple[int, int] | None = None,
    sam: str | None = None,
) -> Config:
    """Read a config and apply the shortcuts, then ``options`` by dotted name.

    Those of ``LabelSettings`` may leave out the hook's name, as in ``judge.tau_r``.
    """
    if isinstance(config, Config):
        cfg = Config(config.to_dict(), filename=config.filename, cfg_text=config.text)
    else:
        cfg = Config.fromfile(find_config(config))
    options = copy.deepcopy(dict(options or {}))  # merging consumes their _delete_ keys
    options = {'sam.model': str(sam), **options} if sam is not None else options
    short = {key: options.pop(key) for key in list(options) if key.split('.')[0] in PARTS}
    if short and options.get(HOOK, True):
        hook = _hook_key(cfg)
        options = {f'{hook}.{key}': value for key, value in short.items()} | options
    for key in options:
        if key.split('.')[0] not in (*cfg, *OPTIONAL_KEYS):
            raise InputError(f'{key}: the config has no such setting. See docs/configs.md.')
    if data_root := data_root or options.get('data_root'):
        cfg.data_root = str(data_root)
        for loader in filter(None, map(cfg.get, LOADERS)):
            _dataset_of(loader).data_root = str(data_root)
    if size := size or options.pop('scale', [])[::-1]:
        set_input_size(cfg, (size, size) if isinstance(size, int) else size)
    cfg.merge_from_dict(options)
    for name, hook in list(cfg.get('default_hooks', {}).items()):
        if hook is None and name not in RUNNER_HOOKS:  # the Runner takes None only for those
            del cfg.default_hooks[name]
    return cfg


def _hook_key(cfg: Config) -> str:
    for index, hook in enumerate(cfg.get('custom_hooks') or []):
        if hook['type'] == 'PseudoLabelHook':
            return f'custom_hooks.{index}'
    if not cfg.get('default_hooks', {}).get('pseudo_label'):
        raise InputError('This config has no PseudoLabelHook, so it takes no labelling settings.')
    return HOOK


def _dataset_of(loader: ConfigDict) -> ConfigDict:
    """Inside any ``RepeatDataset`` or the like."""
    dataset = loader.dataset
    while 'dataset' in dataset:
        dataset = dataset.dataset
    return dataset


def has_input_size(cfg: Config) -> bool:
    """A stock config may have a ``scale`` too, with a meaning of its own."""
    loaders = filter(None, map(cfg.get, LOADERS))
    return 'scale' in cfg and any(_dataset_of(x).get('type') == 'SEEDataset' for x in loaders)


def set_input_size(cfg: Config, size: tuple[int, int]) -> None:
    """Scale every size in the pipelines and the labeller; ``size`` is height, width."""
    if not has_input_size(cfg):
        raise InputError(
            "--size needs one of this package's configs; change the pipelines instead."
        )
    width, height = cfg.scale

    def as_scale(pair: Any) -> tuple[int, int]:
        return round(pair[0] * size[1] / width), round(pair[1] * size[0] / height)

    def rescaled(step: Any) -> Any:
        step = dict(step)
        if 'scale' in step:
            step['scale'] = as_scale(step['scale'])
        if 'scales' in step:
            step['scales'] = [as_scale(pair) for pair in step['scales']]
        if 'crop_size' in step:
            step['crop_size'] = as_scale(step['crop_size'][::-1])[::-1]
        return step

    for name in ('train_pipeline', 'test_pipeline', 'tta_pipeline'):
        cfg[name] = [rescaled(step) for step in cfg[name]]
    for loader in filter(None, map(cfg.get, LOADERS)):
        dataset = _dataset_of(loader)
        dataset.pipeline = [rescaled(step) for step in dataset.pipeline]
    if cfg.default_hooks.get('pseudo_label'):
        cfg.default_hooks.pseudo_label.size = tuple(size)
    cfg.scale = tuple(size[::-1])


def labelling_options(options: Mapping[str, Any]) -> dict[str, Any]:
    """Those of a config's options that are ``LabelSettings``, under their short names."""
    nested = options.get(HOOK) or {}
    short = {**nested, **{key.removeprefix(f'{HOOK}.'): value for key, value in options.items()}}
    return {key: value for key, value in short.items() if key.split('.')[0] in PARTS}


def label_settings(options: Mapping[str, Any]) -> LabelSettings:
    """The fast recipe's, as ``label`` uses them, with ``options`` applied."""
    recipe = Config.fromfile(config_folder() / FAST_RECIPE, import_custom_modules=False)
    hook = recipe.default_hooks.pseudo_label
    settings = Config({name: hook[name] for name in PARTS if name in hook})
    settings.teacher_views.count = TRAINED_TEACHER_VIEWS
    for key, value in copy.deepcopy(options).items():
        settings.merge_from_dict({key.removeprefix(f'{HOOK}.'): value})
    return LabelSettings.parse(settings.to_dict())
