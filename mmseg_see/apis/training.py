"""Training and testing through MMEngine's Runner."""

import logging
import os
import uuid
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path
from typing import Any

import mmseg  # noqa: F401
import torch
from mmengine.config import Config

from ..checkpoints.format import read_checkpoint
from ..checkpoints.stored_config import read_setting
from ..checkpoints.trained import resize_step
from ..engine.checkpoint_hook import last_checkpoint
from ..engine.preflight_hook import PreflightHook
from ..engine.ranks import is_first_rank, joined_ranks
from ..engine.runner import SafeRunner, running_on
from ..outputs.folder import locked
from ..utils import hardware
from ..utils.errors import InputError
from ..utils.files import PathLike
from .configs import LOADERS, has_input_size, load_config, set_input_size

logger = logging.getLogger('mmseg_see')


def train(
    config: PathLike | Config,
    work_dir: PathLike | None = None,
    *,
    data_root: PathLike | None = None,
    resume: bool = False,
    amp: bool = False,
    size: int | tuple[int, int] | None = None,
    sam: str | None = None,
    options: Mapping[str, Any] | None = None,
    launcher: str = 'none',
    device: hardware.Device = None,
) -> Path | None:
    """Train, and return the last checkpoint.

    Args:
        config: A config, its file, or the name of a shipped one.
        work_dir: For logs and checkpoints; by default ``work_dirs/<config's name>``.
        data_root: The data set's folder.
        resume: Go on from the last checkpoint in ``work_dir``, or from ``load_from``.
        amp: Train in mixed precision.
        size: The network's input size, as one side or as height and width.
        sam: The SAM to label with.
        options: Any other settings, by dotted name.
        launcher: 'none', 'pytorch', 'slurm' or 'mpi'.
        device: 'cpu', 'cuda', 'cuda:N' or 'mps'; by default a CUDA GPU if there is one.
    """
    cfg = load_config(config, options, data_root, size, sam)
    device = hardware.choose_device(device)
    _prepare(cfg, work_dir, launcher, options or {}, device)
    if amp:
        _use_mixed_precision(cfg, device)
    cfg.resume = resume or cfg.get('resume', False)
    folder, start = Path(cfg.work_dir), cfg.get('load_from')
    names_own = start and Path(start).resolve().parent == folder.resolve()
    if cfg.resume and not names_own and (last := last_checkpoint(folder)):
        cfg.load_from = str(last)
    if cfg.resume and cfg.get('load_from') and not size and 'scale' not in (options or {}):
        _use_size_of(cfg.load_from, cfg)
    with ExitStack() as stack:
        if is_first_rank(launcher):
            stack.enter_context(locked(folder))
        runner = stack.enter_context(_runner(cfg, device))
        runner.register_hook(PreflightHook())
        runner.train()
    return last_checkpoint(folder)


def test(
    config: PathLike | Config,
    checkpoint: PathLike,
    work_dir: PathLike | None = None,
    *,
    data_root: PathLike | None = None,
    tta: bool = False,
    out: PathLike | None = None,
    show_dir: PathLike | None = None,
    show: bool = False,
    wait_time: float = 2,
    size: int | tuple[int, int] | None = None,
    options: Mapping[str, Any] | None = None,
    launcher: str = 'none',
    device: hardware.Device = None,
) -> dict[str, float]:
    """Score a checkpoint on the config's test sets.

    Args:
        tta: Average over the config's ``tta_pipeline``.
        out: Save probability maps here, as ``probabilities/<set>/<name>.png``.
        show_dir: Save pictures of the predictions here.
        show: Show them in a window, each for ``wait_time`` seconds.

    The other arguments are those of ``train``.
    """
    cfg = load_config(config, options, data_root, size)
    device = hardware.choose_device(device)
    _prepare(cfg, work_dir, launcher, options or {}, device)
    cfg.load_from, cfg.resume = str(checkpoint), False
    _require_test_set(cfg, is_named=bool(data_root))
    if not size and 'scale' not in (options or {}):
        _use_size_of(cfg.load_from, cfg)
    # Or the visualisation hook would build the training set, which need not be there.
    cfg.train_dataloader = cfg.train_cfg = cfg.optim_wrapper = cfg.param_scheduler = None
    if show or show_dir:
        cfg.default_hooks.visualization.update(
            draw=True, interval=1, show=show, wait_time=wait_time
        )
        cfg.test_dataloader.batch_size = 1
    if show_dir:
        cfg.visualizer.save_dir = str(show_dir)
    if out:
        metrics = cfg.test_evaluator
        (metrics[0] if isinstance(metrics, list) else metrics).output_dir = str(out)
    if tta:
        cfg.test_dataloader.dataset.pipeline = cfg.tta_pipeline
        cfg.model = {**cfg.tta_model, 'module': cfg.model}
    with _runner(cfg, device) as runner:
        return runner.test()


test.__test__ = False  # type: ignore[attr-defined]  # or pytest would collect it


def _prepare(
    cfg: Config,
    work_dir: PathLike | None,
    launcher: str,
    options: Mapping[str, Any],
    device: torch.device,
) -> None:
    default = Path('work_dirs', Path(cfg.filename or 'run').stem)
    cfg.work_dir = str(work_dir or cfg.get('work_dir') or default)
    cfg.launcher = launcher
    if device.type != 'cpu':
        return
    # Workers would take cores from the model, whose threads then wait on each other.
    spare = max(0, (os.cpu_count() or 1) - torch.get_num_threads())
    for name in LOADERS:
        if cfg.get(name) and f'{name}.num_workers' not in options:
            cfg[name].num_workers = min(cfg[name].get('num_workers', 0), spare)
            if not cfg[name].num_workers:
                cfg[name].pop('persistent_workers', None)
    if launcher != 'none':
        cfg.model_wrapper_cfg = {
            'type': 'MMDistributedDataParallel',
            'device_ids': None,
            'broadcast_buffers': False,
            'find_unused_parameters': cfg.get('find_unused_parameters', False),
        }


def _require_test_set(cfg: Config, is_named: bool) -> None:
    """The config from ``fit`` names no test set, or only its validation images."""
    if not cfg.get('test_dataloader'):
        raise InputError(
            'The config has no test set. Run `predict` on your test images, then `evaluate`.'
        )
    dataset = cfg.test_dataloader.dataset
    if dataset.type == 'SEEDataset' and is_named and Path(dataset.get('images', '')).is_absolute():
        dataset.update(images='images', annotations='masks')
    elif dataset.type == 'SEEDataset' and not dataset.get('data_root') and 'images' not in dataset:
        raise InputError(
            'The config names no test set. Give --data-root a folder with images/ and masks/.'
        )


def _use_size_of(checkpoint: str, cfg: Config) -> None:
    """A model that was trained with ``--size`` keeps that size without being told again."""
    if '://' in checkpoint or not has_input_size(cfg):
        return
    try:
        text = read_checkpoint(Path(checkpoint))['meta']['cfg']
        if '\nscale = ' in text:
            scale = tuple(read_setting(text, 'scale'))
        else:  # an export knows only the size that it is tested at
            theirs = resize_step(read_setting(text, 'test_pipeline'))['scale']
            ours = resize_step(cfg.test_pipeline)['scale']
            scale = tuple(round(s * a / b) for s, a, b in zip(cfg.scale, theirs, ours, strict=True))
    except InputError:
        raise
    except (KeyError, ValueError, SyntaxError):  # bare weights say nothing of a size
        return
    if scale != tuple(cfg.scale):
        logger.info(f'The checkpoint was trained at {scale[0]} x {scale[1]} pixels; using that.')
        set_input_size(cfg, (scale[1], scale[0]))


def _use_mixed_precision(cfg: Config, device: torch.device) -> None:
    cfg.optim_wrapper.pop('precision', None)
    if device.type == 'cuda' and not hardware.has_fast_bfloat16(device):
        cfg.optim_wrapper.update(type='AmpOptimWrapper', loss_scale='dynamic')
    else:
        cfg.optim_wrapper.update(type='MixedPrecisionOptimWrapper', precision='auto')


@contextmanager
def _runner(cfg: Config, device: torch.device) -> Iterator[SafeRunner]:
    # Loggers and visualisers are singletons by name: a second run in one process
    # would write into the first one's folder.
    unique = uuid.uuid4().hex[:8]
    cfg.setdefault('experiment_name', f'{Path(cfg.work_dir).name}_{unique}')
    if cfg.get('visualizer'):
        cfg.visualizer.name = f'visualizer_{unique}'
    with (
        running_on(device),
        joined_ranks(cfg.launcher, device),
        closing(SafeRunner.from_cfg(cfg)) as runner,
    ):
        yield runner
