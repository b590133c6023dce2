"""Training and testing through MMEngine's Runner."""

import os
import uuid
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import mmseg  # noqa: F401
import torch
from mmengine.config import Config
from mmengine.runner import Runner

from ..checkpoints.format import read_checkpoint
from ..engine.checkpoint_hook import last_checkpoint
from ..utils import hardware
from ..utils.files import PathLike
from .configs import LOADERS, load_config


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
    """
    cfg = load_config(config, options, data_root, size, sam)
    _prepare(cfg, work_dir, launcher, options or {})
    if amp:
        _use_mixed_precision(cfg)
    cfg.resume = resume or cfg.get('resume', False)
    folder, start = Path(cfg.work_dir), cfg.get('load_from')
    names_own = start and Path(start).resolve().parent == folder.resolve()
    if cfg.resume and not names_own and (last := last_checkpoint(folder)):
        cfg.load_from = str(last)
    _build_runner(cfg).train()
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
    _prepare(cfg, work_dir, launcher, options or {})
    cfg.load_from, cfg.resume = str(checkpoint), False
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
    return _build_runner(cfg).test()


test.__test__ = False  # type: ignore[attr-defined]  # or pytest would collect it


def _prepare(
    cfg: Config, work_dir: PathLike | None, launcher: str, options: Mapping[str, Any]
) -> None:
    default = Path('work_dirs', Path(cfg.filename or 'run').stem)
    cfg.work_dir = str(work_dir or cfg.get('work_dir') or default)
    cfg.launcher = launcher
    if torch.cuda.is_available():
        return
    # Workers would take cores from the model, whose threads then wait on each other.
    spare = max(0, (os.cpu_count() or 1) - torch.get_num_threads())
    for name in LOADERS:
        if cfg.get(name) and f'{name}.num_workers' not in options:
            cfg[name].num_workers = min(cfg[name].get('num_workers', 0), spare)
            if not cfg[name].num_workers:
                cfg[name].pop('persistent_workers', None)
    if launcher != 'none':
        _join_cpu_ranks(cfg)


def _join_cpu_ranks(cfg: Config) -> None:
    """MMEngine's launchers assume a GPU per rank."""
    slurm = {'RANK': 'PROCID', 'WORLD_SIZE': 'NTASKS', 'LOCAL_RANK': 'LOCALID'}
    if cfg.launcher == 'slurm':
        os.environ.update({ours: os.environ[f'SLURM_{theirs}'] for ours, theirs in slurm.items()})
    if not torch.distributed.is_initialized():
        torch.distributed.init_process_group('gloo')
    cfg.model_wrapper_cfg = {
        'type': 'MMDistributedDataParallel',
        'device_ids': None,
        'broadcast_buffers': False,
        'find_unused_parameters': cfg.get('find_unused_parameters', False),
    }


def _use_mixed_precision(cfg: Config) -> None:
    device = hardware.default_device()
    cfg.optim_wrapper.pop('precision', None)
    if device.type == 'cuda' and not hardware.has_fast_bfloat16(device):
        cfg.optim_wrapper.update(type='AmpOptimWrapper', loss_scale='dynamic')
    else:
        cfg.optim_wrapper.update(type='MixedPrecisionOptimWrapper', precision='auto')


def _build_runner(cfg: Config) -> Runner:
    start = cfg.get('load_from')
    if start and '://' not in start:
        read_checkpoint(Path(start))  # before torch 2.6, the Runner would unpickle anything
    # Loggers and visualisers are singletons by name: a second run in one process
    # would write into the first one's folder.
    unique = uuid.uuid4().hex[:8]
    cfg.setdefault('experiment_name', f'{Path(cfg.work_dir).name}_{unique}')
    if cfg.get('visualizer'):
        cfg.visualizer.name = f'visualizer_{unique}'
    return Runner.from_cfg(cfg)
