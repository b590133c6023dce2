"""What a run will cost, from a few timed steps on this machine."""

import time
from collections.abc import Callable, Sequence

import torch
from mmengine.config import Config
from mmengine.registry import DefaultScope
from mmseg.registry import MODELS

from ..annotations import Sample
from ..pseudo_labels.labeller import Labeller
from ..sam import Prompt
from ..sam.cache import PackedEmbedding
from ..utils import hardware

OVERHEAD = 1.25  # loading, the optimizer and saving, beside the timed layers


def estimate_cost(cfg: Config, samples: Sequence[Sample], closing_views: int) -> str:
    """For an epoch-based SEE config, then one more labelling with so many teacher views."""
    hardware.reuse_freed_memory()
    hook, epochs = cfg.default_hooks.pseudo_label, cfg.train_cfg.max_epochs
    step, model_bytes = _time_student(cfg)
    seconds = epochs * len(samples) * step
    cache_bytes = 0
    if weak := [sample for sample in samples if sample.kind != 'mask']:
        labeller = Labeller(hook.sam, hook.cache, sam_views=hook.sam_views)
        embedder, views = labeller.embedder, labeller.sam_views
        assert embedder is not None
        probes = weak[:: max(1, len(weak) // 20)]
        cached = [e for s in probes for e in embedder.fetch(s.digest, views.choices[: views.count])]
        uncached = len(weak) * views.count * sum(e is None for e in cached) / len(cached)
        image = weak[0].read_image()
        embeddings = embedder.sam.encode([image])
        prompt = Prompt(torch.full((1, 2), 0.5).numpy())
        encode = _seconds(lambda: embedder.sam.encode([image]))
        decode = _seconds(lambda: embedder.sam.decode(embeddings, [prompt]))
        taught = len(range(hook.burn_in, epochs, hook.interval or epochs))
        prompts = (taught + 2) * views.count * len(hook.prompter.sets)
        teacher_views = taught * hook.teacher_views.count + closing_views
        seconds += uncached * encode + len(weak) * (prompts * decode + teacher_views * step / 3)
        cache_bytes = int(uncached * len(PackedEmbedding.pack(embeddings[0]).to_bytes()))
    # Two checkpoints of student, teacher and Adam's two moments, and the export.
    return (
        f'Expect about {max(1, round(OVERHEAD * seconds / 60))} min for {epochs} epochs on the '
        f'{hardware.default_device().type}, {9 * model_bytes / 2**30:.1f} GB in the output '
        f'folder and {cache_bytes / 2**30:.1f} GB more in the cache.'
    )


def _time_student(cfg: Config) -> tuple[float, int]:
    """Seconds per training image, and the size of the weights."""
    device, batch = hardware.default_device(), cfg.train_dataloader.batch_size
    with DefaultScope.overwrite_default_scope('mmseg'):
        student = MODELS.build(cfg.model).student.to(device)
    images = torch.zeros(batch, *cfg.scale[::-1], 3, device=device).permute(0, 3, 1, 2)

    def step() -> None:
        with hardware.autocast(cfg.optim_wrapper.get('precision', 'float32'), device):
            student(images).float().mean().backward()

    return _seconds(step) / batch, sum(p.numel() * p.element_size() for p in student.parameters())


def _seconds(work: Callable[[], object]) -> float:
    for _ in range(2):  # the first call pays for set-up
        started = time.perf_counter()
        work()
        if torch.cuda.is_available():
            torch.cuda.synchronize()
    return time.perf_counter() - started
