"""What the hooks need from a Runner."""

import torch
from mmengine.dataset import InfiniteSampler
from mmengine.model import is_model_wrapper
from mmengine.runner import IterBasedTrainLoop, Runner
from torch.utils.data import DataLoader

from ..models.segmentors.see import SEE
from ..utils.errors import InputError, abridge


def see_model(runner: Runner) -> SEE:
    model = runner.model.module if is_model_wrapper(runner.model) else runner.model
    if not isinstance(model, SEE):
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
    if counts_iterations(runner):
        sampler = getattr(loop.dataloader.batch_sampler, 'sampler', None)
        if isinstance(sampler, InfiniteSampler):  # its stream ends with the old iterator
            sampler.indices = sampler._indices_of_rank()
        loop.dataloader_iterator = type(loop.dataloader_iterator)(loop.dataloader)
