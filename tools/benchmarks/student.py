"""The ResNet-50 student beside a bare ResNet-50, and a labelling pass with it."""

import tempfile
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import torch
from mmengine.config import Config
from mmengine.logging import MMLogger
from mmengine.optim import OptimWrapper
from mmengine.registry import init_default_scope
from mmengine.structures import PixelData
from mmseg.registry import MODELS
from mmseg.structures import SegDataSample

from mmseg_see.annotations import Sample
from mmseg_see.apis.configs import load_config
from mmseg_see.engine.mean_teacher_hook import follow, moving_tensors
from mmseg_see.models import SEE
from mmseg_see.models.inference import FrozenSegmentor
from mmseg_see.pseudo_labels.batches import label_samples
from mmseg_see.pseudo_labels.label import Label
from mmseg_see.pseudo_labels.passes import refresh_pool
from mmseg_see.pseudo_labels.photo import Photo
from mmseg_see.pseudo_labels.pool import PoolRule
from mmseg_see.pseudo_labels.settings import PARTS, LabelSettings
from mmseg_see.pseudo_labels.store import LabelStore
from mmseg_see.pseudo_labels.teachers import SoftNetwork, VotingNetwork
from mmseg_see.utils import hardware
from mmseg_see.utils.images import resize, resize_labels

from .common import DEVICE, costs, in_turns, seconds
from .sam import MODEL

SIZE, BATCH = (352, 352), 12


@dataclass
class StudentTimes:
    """Seconds per image."""

    see_step: float
    supervised_step: float
    plain_views: float  # the teacher's 12 views, one eager call each
    first_pass: float
    teacher_pass: dict[str, float]  # by the teacher's precision


def run(samples: list[Sample], masks: dict[str, np.ndarray]) -> StudentTimes:
    cfg = load_config('see_r50_cod10k_scribble', sam=MODEL)
    cfg.default_hooks.pseudo_label.sam.precision = 'auto'  # only warms the cache sooner
    init_default_scope('mmseg')
    MMLogger.get_instance('benchmark', log_level='ERROR')
    model = MODELS.build(cfg.model).to(DEVICE)
    model.init_weights()
    bare = MODELS.build(cfg.model.segmentor.backbone).to(DEVICE)
    batch = (samples * BATCH)[:BATCH]
    pixels = torch.tensor(np.stack([resize(s.read_image(), SIZE) for s in batch])).permute(
        0, 3, 1, 2
    )
    inputs = (pixels.contiguous().to(DEVICE) - 120.0) / 60

    plain = OptimWrapper(torch.optim.Adam(bare.parameters(), 1e-4))
    steps = [_step(model, pixels, batch, masks, weak) for weak in (True, False)]
    steps.append(lambda: plain.update_params(bare(inputs)[-1].mean()))
    see_step, supervised_step, baseline = (time / BATCH for time in in_turns(steps, 5))
    costs('Student, training step (s per image)', baseline, see_step, 'with loss and EMA')

    bare.eval()
    model.eval()
    precisions = dict.fromkeys(['float32', hardware.resolve_precision('auto', DEVICE)])
    with torch.no_grad():
        baseline = seconds(lambda: bare(inputs[:4]), 5) / 4
        for precision in precisions:
            frozen = FrozenSegmentor(model.teacher, model.data_preprocessor, precision)
            ours = seconds(lambda network=frozen: network(pixels[:4]), 5) / 4  # type: ignore[misc]
            costs(f'Student, inference, {precision} (s per image)', baseline, ours)
        eager = model.teacher.to(memory_format=torch.contiguous_format)
        scaled = [torch.nn.functional.interpolate(inputs[:1], scale_factor=s) for s in (0.5, 1, 2)]
        plain_views = 4 * seconds(lambda: [eager(x) for x in scaled], 2)
    passes = {p: _time_pass(cfg, model, p, samples, masks) for p in (None, *precisions)}
    first_pass = passes.pop(None)
    return StudentTimes(
        see_step, supervised_step, plain_views, first_pass, {str(p): t for p, t in passes.items()}
    )


def _step(
    model: SEE, pixels: torch.Tensor, batch: list[Sample], masks: dict[str, np.ndarray], weak: bool
) -> Callable[[], object]:
    samples = []
    for sample in batch:
        mask = torch.tensor(resize_labels(masks[sample.name], SIZE))[None]
        item = SegDataSample(metainfo={'has_mask': not weak})
        given = torch.tensor(sample.read_annotation().draw(SIZE))[None] if weak else mask
        item.gt_sem_seg = PixelData(data=given.long())
        if weak:
            item.pseudo_labels = PixelData(data=(mask * 254).to(torch.uint8).repeat(3, 1, 1))
        samples.append(item)
    optimizer = OptimWrapper(torch.optim.Adam(model.student.parameters(), 1e-4))
    pairs = moving_tensors(model.student, model.teacher)

    def step() -> None:
        model.train_step({'inputs': list(pixels), 'data_samples': samples}, optimizer)
        if weak:
            follow(*pairs, 0.996)

    return step


def _time_pass(
    cfg: Config,
    model: SEE,
    precision: str | None,
    samples: list[Sample],
    masks: dict[str, np.ndarray],
) -> float:
    """With a warm cache and a full pool; without a teacher if ``precision`` is None."""

    class TrueTeacher(VotingNetwork):
        """The network runs, but true masks stand in for its untrained output."""

        def prepare(self, photo: Photo) -> Any:
            return super().prepare(photo), truths[photo.digest]

        def __call__(self, inputs: Sequence[Any]) -> list[Label]:
            super().__call__([scaled for scaled, _ in inputs])
            return [Label.of(torch.tensor(truth[None]).float()) for _, truth in inputs]

    truths = {sample.digest: resize_labels(masks[sample.name], SIZE) for sample in samples}
    hook = cfg.default_hooks.pseudo_label
    settings = LabelSettings.parse({key: hook[key] for key in PARTS if key in hook})
    labeller = settings.build_labeller(settings.build_embedder(DEVICE), np.random.default_rng(0))
    teacher = student = None
    if precision is not None:
        network = FrozenSegmentor(model.teacher, model.data_preprocessor, precision)
        # The expected draw: four views of each scale.
        teacher = TrueTeacher(network, SIZE, settings.teacher_views.choices[::2])
        student = SoftNetwork(network, SIZE)
    with tempfile.TemporaryDirectory() as folder:
        store = LabelStore(Path(folder))
        for sample in samples:
            store.write(sample.key, [Label.of(torch.ones(1, *SIZE))] * 3, [True] * 3)

        def label() -> None:
            for outcome in label_samples(labeller, samples, SIZE, teacher, student):
                refresh_pool(outcome, store, PoolRule(), settings.judge)

        return seconds(label, 1) / len(samples)
