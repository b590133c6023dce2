"""Keeps ranks in step around a labelling pass."""

import tempfile
from datetime import timedelta
from functools import cache
from pathlib import Path
from typing import Any, TypeVar

import torch.distributed
from mmengine import dist
from mmengine.runner import Runner
from torch import nn

T = TypeVar('T')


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
    gather(None)


def fresh_folder(runner: Runner, name: str) -> Path:
    """A new folder beside the run's log, the same on every rank."""
    made = tempfile.mkdtemp(prefix=f'{name}_', dir=runner.log_dir) if runner.rank == 0 else ''
    return Path(gather(made)[0]).absolute()


def share_buffers(*models: nn.Module) -> None:
    """Without SyncBN each rank has its own statistics; label with rank 0's."""
    for model in models:
        for buffer in model.buffers():
            dist.broadcast(buffer)
