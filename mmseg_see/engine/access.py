"""What the hooks need from a Runner."""

from itertools import islice, repeat
from typing import Any

import torch
from mmengine.dataset import InfiniteSampler
from mmengine.model import is_model_wrapper
from mmengine.runner import IterBasedTrainLoop, Runner
from mmengine.runner.loops import _InfiniteDataloaderIterator
from torch.utils.data import DataLoader

from ..models.segmentors.see import SEE
from ..utils.errors import InputError, abridge


def bare_model(runner: Runner) -> torch.nn.Module:
    return runner.model.module if is_model_wrapper(runner.model) else runner.model


def see_model(runner: Runner) -> SEE:
    if not isinstance(model := bare_model(runner), SEE):
        raise InputError(
            f'The model is {type(model).__name__}, which has no teacher. Wrap it in SEE, '
            'or set the hooks mean_teacher and pseudo_label to None.'
        )
    return model


def device_of(runner: Runner) -> torch.device:
    return next(runner.model.parameters()).device


def require_matching_classes(runner: Runner, loader: DataLoader) -> None:
    model = runner.model
    while hasattr(model, 'module'):  # wrapped for several ranks, or for TTA
        model = model.module
    names = getattr(loader.dataset, 'metainfo', {}).get('classes')
    predicted = getattr(getattr(model, 'decode_head', None), 'num_classes', None)
    if names and predicted and len(names) != predicted:
        raise InputError(
            f'The head has num_classes={predicted}, but the data set has {len(names)} classes: '
            f"{abridge(names)}. Set the head's num_classes and the data set's metainfo alike; "
            'the background counts as a class.'
        )


def counts_iterations(runner: Runner) -> bool:
    return isinstance(runner.train_loop, IterBasedTrainLoop)


def restart_loader(runner: Runner) -> None:
    """Make workers see the data set as it is now. An iteration loop starts them early."""
    loop = runner.train_loop
    loop.dataloader._iterator = None
    if not counts_iterations(runner):
        return

    def first_step(_: None) -> None:
        del loop.run_iter
        loop.dataloader_iterator = _batches_after(loop.iter, loop.dataloader)
        loop.run_iter(next(loop.dataloader_iterator))

    # On resuming, the loop first draws and discards a batch for each step so far.
    loop.dataloader_iterator, loop.run_iter = repeat(None), first_step


def _batches_after(steps: int, loader: DataLoader) -> _InfiniteDataloaderIterator:
    """An endless sampler goes on where it was; any other starts its next epoch."""
    batches: Any = loader.batch_sampler
    sampler, epoch = getattr(batches, 'sampler', None), -(-steps // len(loader))
    if isinstance(sampler, InfiniteSampler):
        sampler.indices = islice(sampler._indices_of_rank(), steps * batches.batch_size, None)
    elif sampler is not None and hasattr(sampler, 'set_epoch'):
        sampler.set_epoch(epoch)
    iterator = _InfiniteDataloaderIterator(loader)
    iterator._epoch = epoch
    return iterator
