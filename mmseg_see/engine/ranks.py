"""Starts and ends the ranks of a run, and keeps them in step around a labelling pass."""

import gc
import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import timedelta
from functools import cache
from pathlib import Path
from typing import Any, TypeVar

import torch.distributed
from mmengine import dist
from mmengine.runner import Runner
from torch import nn

T = TypeVar('T')
RANK_VARIABLES = {'pytorch': 'RANK', 'slurm': 'SLURM_PROCID', 'mpi': 'OMPI_COMM_WORLD_RANK'}


def is_first_rank(launcher: str) -> bool:
    """Known before the ranks have joined."""
    return launcher not in RANK_VARIABLES or os.environ.get(RANK_VARIABLES[launcher], '0') == '0'


@contextmanager
def joined_ranks(launcher: str, device: torch.device) -> Iterator[None]:
    """Ends the process groups that a run starts. Left alive, their threads can abort the exit."""
    is_ours = launcher != 'none' and not torch.distributed.is_initialized()
    if is_ours and device.type == 'cpu':  # MMEngine's launchers assume a GPU per rank
        slurm = {'RANK': 'PROCID', 'WORLD_SIZE': 'NTASKS', 'LOCAL_RANK': 'LOCALID'}
        if launcher == 'slurm':
            os.environ.update({ours: os.environ[f'SLURM_{name}'] for ours, name in slurm.items()})
        torch.distributed.init_process_group('gloo')
    yield
    # Not after an error, when the other ranks would never arrive.
    if is_ours and torch.distributed.is_initialized():
        wait_for_all()
        _patient_group.cache_clear()
        torch.distributed.destroy_process_group()
        gc.collect()  # a group's threads end only with the last reference to it


@cache
def _patient_group() -> Any:
    # One rank's cache may be cold and another's warm: hours apart, past NCCL's timeout.
    return torch.distributed.new_group(backend='gloo', timeout=timedelta(days=7))


def gather(value: T) -> list[T]:
    """Every rank's value, however long the slowest takes."""
    values = [value] * dist.get_world_size()
    if len(values) > 1:
        torch.distributed.all_gather_object(values, value, _patient_group())
    return values


def wait_for_all() -> None:
    # Not a gather: torch 2.1 deadlocks if a group ends while it still frees a gather's tensors.
    if dist.get_world_size() > 1:
        torch.distributed.barrier(_patient_group())


def fresh_folder(runner: Runner, name: str) -> Path:
    """A new folder beside the run's log, the same on every rank."""
    made = tempfile.mkdtemp(prefix=f'{name}_', dir=runner.log_dir) if runner.rank == 0 else ''
    return Path(gather(made)[0]).absolute()


def share_buffers(model: nn.Module) -> None:
    """Without SyncBN each rank has its own statistics; label with rank 0's."""
    for buffer in model.buffers():
        dist.broadcast(buffer)
