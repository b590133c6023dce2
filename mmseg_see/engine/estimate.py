"""What a run will cost, from a few timed steps on this machine."""

import time
from collections.abc import Callable, Sequence
from statistics import mean

import torch
from mmengine.config import Config
from mmengine.registry import DefaultScope
from mmseg.registry import MODELS

from ..annotations import Sample, Supervision
from ..pseudo_labels.batches import photo_of
from ..pseudo_labels.settings import LabelSettings
from ..sam import Prompt
from ..sam.cache import PackedEmbedding
from ..utils import hardware

OVERHEAD = 1.25  # loading, the optimizer and saving, beside the timed layers


def estimate_cost(
    cfg: Config, samples: Sequence[Sample], closing: LabelSettings, device: torch.device
) -> str:
    """For an epoch-based SEE config, then one more labelling with the ``closing`` settings."""
    hook, epochs = cfg.default_hooks.get('pseudo_label'), cfg.train_cfg.max_epochs
    step, model_bytes = _time_student(cfg, device)
    weak = [sample for sample in samples if sample.supervision is not Supervision.COMPLETE]
    taught = len(range(hook.burn_in, epochs, hook.interval)) if hook and hook.interval else 0
    teacher_views = closing.teacher_views.count + (taught and taught * hook.teacher_views.count)
    seconds = epochs * len(samples) * step + len(weak) * teacher_views * step / 3
    cache_bytes = 0
    if weak and (embedder := closing.build_embedder(device)):
        views = closing.sam_views.choices[: closing.sam_views.count]
        probes = [photo_of(sample) for sample in weak[:: max(1, len(weak) // 20)]]
        uncached = len(weak) * (len(views) - mean(embedder.fetch(photo, views) for photo in probes))
        embeddings = embedder.model.encode([probes[0].pixels])
        prompt = Prompt(torch.full((1, 2), 0.5).numpy())
        encode = _seconds(lambda: embedder.model.encode([probes[0].pixels]), device)
        decode = _seconds(lambda: embedder.model.decode(embeddings, [prompt]), device)
        objects = max(
            1, mean(len(s.read_annotation().objects) for s in weak[:: max(1, len(weak) // 20)])
        )
        prompts = (taught + 2) * len(views) * len(closing.prompter.sets) * objects
        if quick := closing.quick_teacher:  # its backbone costs about a third of SAM's encoder
            prompts *= 1 + quick.rounds * min(1, quick.most_images / len(weak)) / (taught + 2)
            encode *= 4 / 3
        seconds += uncached * encode + len(weak) * prompts * decode
        cache_bytes = int(uncached * len(PackedEmbedding.pack(embeddings[0]).to_bytes()))
    # Two checkpoints of student, teacher and Adam's two moments, and the export.
    return (
        f'Expect about {max(1, round(OVERHEAD * seconds / 60))} min for {epochs} epochs on the '
        f'{device.type}, {9 * model_bytes / 2**30:.1f} GB in the output '
        f'folder and {cache_bytes / 2**30:.1f} GB more in the cache.'
    )


def _time_student(cfg: Config, device: torch.device) -> tuple[float, int]:
    """Seconds per training image, and the size of the weights."""
    batch = cfg.train_dataloader.batch_size
    with DefaultScope.overwrite_default_scope('mmseg'):
        student = MODELS.build(cfg.model).student.to(device)
    images = torch.zeros(batch, *cfg.scale[::-1], 3, device=device).permute(0, 3, 1, 2)

    def step() -> None:
        with hardware.autocast(cfg.optim_wrapper.get('precision', 'float32'), device):
            student(images).float().mean().backward()

    return _seconds(step, device) / batch, sum(
        p.numel() * p.element_size() for p in student.parameters()
    )


def _seconds(work: Callable[[], object], device: torch.device) -> float:
    for _ in range(2):  # the first call pays for set-up
        started = time.perf_counter()
        work()
        if device.type != 'cpu':
            torch.ones(1, device=device).item()  # waits for the work before it
    return time.perf_counter() - started
