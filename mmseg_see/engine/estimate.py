"""What a run will cost, from a few timed steps on this machine."""

import time
from collections.abc import Callable, Sequence
from math import inf
from statistics import mean
from typing import NamedTuple, TypeVar

import torch
from mmengine.config import Config
from mmengine.model import revert_sync_batchnorm
from mmengine.registry import DefaultScope
from mmseg.registry import MODELS

from ..annotations import Sample, Supervision
from ..pseudo_labels.batches import photo_of
from ..pseudo_labels.settings import LabelSettings
from ..pseudo_labels.views import View, Views
from ..sam import Prompt
from ..sam.cache import PackedEmbedding
from ..utils import hardware
from ..utils.images import Size

OVERHEAD = 1.25  # loading, the optimizer and saving, beside the timed layers
PROBES = 20  # images that stand for the data set
LONG = 20  # seconds of SAM's encoder on a CPU, beside which its set-up does not count
T = TypeVar('T')


class Cost(NamedTuple):
    seconds: float
    size: int  # in bytes


def estimate_cost(
    cfg: Config, samples: Sequence[Sample], closing: LabelSettings, device: torch.device
) -> str:
    """For an epoch-based SEE config, then one more labelling with the ``closing`` settings."""
    hook, epochs = cfg.default_hooks.get('pseudo_label'), cfg.train_cfg.max_epochs
    step = student_cost(cfg, cfg.scale[::-1], device)
    weak = needing_labels(samples)
    taught = len(range(hook.burn_in, epochs, hook.interval)) if hook and hook.interval else 0
    teacher_views = closing.teacher_views.count + (taught and taught * hook.teacher_views.count)
    sam = sam_cost(closing, spread(weak), len(weak), taught + 2, device)
    seconds = step.seconds * (epochs * len(samples) + len(weak) * teacher_views / 3) + sam.seconds
    # Two checkpoints of student, teacher and Adam's two moments, and the export.
    return (
        f'Expect about {duration(seconds)} for {epochs} epochs on the {device.type}, '
        f'{gigabytes(9 * step.size)} in the output folder and {gigabytes(sam.size)} more in '
        'the cache.'
    )


def duration(timed_seconds: float) -> str:
    minutes = max(1, round(OVERHEAD * timed_seconds / 60))
    return f'{minutes} min' if minutes < 180 else f'{minutes / 60:.0f} h'


def gigabytes(size: float) -> str:
    return f'{size / 2**30:.1f} GB'


def needing_labels(samples: Sequence[Sample]) -> list[Sample]:
    return [sample for sample in samples if sample.supervision is not Supervision.COMPLETE]


def spread(items: Sequence[T]) -> Sequence[T]:
    return items[:: max(1, len(items) // PROBES)]


def teacher_steps(views: Views) -> float:
    """A teacher's views of one image, in training steps; a forward pass is a third of one."""
    return views.count * mean(view.scale**2 for view in _possible(views)) / 3


def _possible(views: Views) -> list[View]:
    return views.choices if views.random else views.choices[: views.count]


def student_cost(cfg: Config, size: Size, device: torch.device) -> Cost:
    """Of one training image; the size is that of the weights."""
    batch = cfg.train_dataloader.batch_size
    with DefaultScope.overwrite_default_scope('mmseg'):
        student = revert_sync_batchnorm(MODELS.build(cfg.model).student).to(device)
    images = torch.zeros(batch, *size, 3, device=device).permute(0, 3, 1, 2)

    def step() -> None:
        with hardware.autocast(cfg.optim_wrapper.get('precision', 'float32'), device):
            student(images).float().mean().backward()

    weights = sum(p.numel() * p.element_size() for p in student.parameters())
    return Cost(_timed(step, device)[0] / batch, weights)


def sam_cost(
    settings: LabelSettings,
    probes: Sequence[Sample],
    images: int,
    passes: int,
    device: torch.device,
) -> Cost:
    """Of labelling ``images`` like the ``probes``; the size is what the cache lacks of them."""
    if not (probes and passes and (embedder := settings.build_embedder(device))):
        return Cost(0, 0)
    sam, views = embedder.model, _possible(settings.sam_views)
    photos = [photo_of(sample) for sample in probes]
    uncached = images * (len(views) - mean(embedder.fetch(photo, views) for photo in photos))
    if uncached:
        encode, embeddings = _timed(lambda: sam.encode([photos[0].pixels]), device, LONG)
    else:
        encode, embeddings = 0, embedder.embed(photos[0], views[:1])
    prompt = Prompt(torch.full((1, 2), 0.5).numpy())
    decode, _ = _timed(lambda: sam.decode(embeddings, [prompt]), device)

    rounds: float = passes
    if quick := settings.quick_teacher:  # its backbone costs about a third of SAM's encoder
        rounds += (1 + quick.rounds) * min(1, quick.most_images / images)
        encode *= 4 / 3
    objects = max(1, mean(len(sample.read_annotation().objects) for sample in probes))
    prompts = rounds * images * objects * settings.sam_views.count * len(settings.prompter.sets)
    each = len(PackedEmbedding.pack(embeddings[0]).to_bytes())
    return Cost(uncached * encode + prompts * decode, int(uncached * each))


def _timed(work: Callable[[], T], device: torch.device, enough: float = inf) -> tuple[float, T]:
    for _ in range(2):  # the first call pays for set-up
        started = time.perf_counter()
        result = work()
        if device.type != 'cpu':
            torch.ones(1, device=device).item()  # waits for the work before it
        seconds = time.perf_counter() - started
        if seconds > enough and device.type == 'cpu':
            break
    return seconds, result
