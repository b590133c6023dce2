"""The ResNet-50 student beside a bare ResNet-50, and a labelling pass with it."""

import tempfile
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from functools import partial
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
from mmseg_see.engine.optimizer import MixedPrecisionOptimWrapper
from mmseg_see.models import SEE
from mmseg_see.models.inference import FrozenSegmentor
from mmseg_see.pseudo_labels.batches import Outcome, label_samples
from mmseg_see.pseudo_labels.label import Label
from mmseg_see.pseudo_labels.passes import refresh_pool
from mmseg_see.pseudo_labels.photo import Photo
from mmseg_see.pseudo_labels.pool import PoolRule
from mmseg_see.pseudo_labels.settings import PARTS, LabelSettings
from mmseg_see.pseudo_labels.store import LabelStore
from mmseg_see.pseudo_labels.teachers import SoftNetwork, VotingNetwork
from mmseg_see.utils import hardware
from mmseg_see.utils.images import Size, resize, resize_labels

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
    model = build_model(cfg).to(DEVICE)
    bare = MODELS.build(cfg.model.segmentor.backbone).to(DEVICE)
    batch = (samples * BATCH)[:BATCH]
    pixels = torch.tensor(np.stack([resize(s.read_image(), SIZE) for s in batch])).permute(
        0, 3, 1, 2
    )
    inputs = (pixels.contiguous().to(DEVICE) - 120.0) / 60

    plain = OptimWrapper(torch.optim.Adam(bare.parameters(), 1e-4))
    steps = [training_step(model, make_batch(batch, masks, SIZE, weak)) for weak in (True, False)]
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
    passes = {
        p: seconds(TeacherPass(cfg, model, p, samples, masks).run, 1) / len(samples)
        for p in (None, *precisions)
    }
    first_pass = passes.pop(None)
    return StudentTimes(
        see_step, supervised_step, plain_views, first_pass, {str(p): t for p, t in passes.items()}
    )


def build_model(cfg: Config) -> SEE:
    init_default_scope('mmseg')
    MMLogger.get_instance('benchmark').setLevel('ERROR')
    torch.manual_seed(0)
    model = MODELS.build(cfg.model)
    model.init_weights()
    return model


def make_batch(
    samples: list[Sample], masks: dict[str, np.ndarray], size: Size, weak: bool
) -> dict[str, list]:
    """With marks and a full pool if it is ``weak``, and otherwise with masks."""
    items = []
    for sample in samples:
        mask = torch.tensor(resize_labels(masks[sample.name], size))[None]
        item = SegDataSample(metainfo={'has_mask': not weak})
        given = torch.tensor(sample.read_annotation().draw(size))[None] if weak else mask
        item.gt_sem_seg = PixelData(data=given.long())
        if weak:
            item.pseudo_labels = PixelData(data=(mask * 254).to(torch.uint8).repeat(3, 1, 1))
        items.append(item)
    images = [torch.tensor(resize(s.read_image(), size)).permute(2, 0, 1) for s in samples]
    return {'inputs': images, 'data_samples': items}


def training_step(
    model: SEE, batch: dict[str, list], precision: str = 'float32'
) -> Callable[[], object]:
    adam = torch.optim.Adam(model.student.parameters(), 1e-4)
    optimizer = MixedPrecisionOptimWrapper(precision, optimizer=adam)
    pairs = moving_tensors(model.student, model.teacher)

    def step() -> None:
        model.train_step(dict(batch), optimizer)
        if 'pseudo_labels' in batch['data_samples'][0]:
            follow(*pairs, 0.996)

    return step


@dataclass(frozen=True)
class TrueTeacher(VotingNetwork):
    """The network runs, but true masks stand in for its untrained output."""

    truths: dict[str, np.ndarray] = field(kw_only=True)  # by the image's digest

    def prepare(self, photo: Photo) -> Any:
        return super().prepare(photo), self.truths[photo.digest]

    def __call__(self, inputs: Sequence[Any]) -> list[Label]:
        super().__call__([scaled for scaled, _ in inputs])
        return [Label.of(torch.tensor(truth[None]).float()) for _, truth in inputs]


class TeacherPass:
    """A labelling pass into a full pool; without a teacher if ``precision`` is None."""

    def __init__(
        self,
        cfg: Config,
        model: SEE,
        precision: str | None,
        samples: list[Sample],
        masks: dict[str, np.ndarray],
    ) -> None:
        hook = cfg.default_hooks.pseudo_label
        size, device = hook.size, next(model.parameters()).device
        self.settings = LabelSettings.parse({key: hook[key] for key in PARTS if key in hook})
        embedder = self.settings.build_embedder(device)
        labeller = self.settings.build_labeller(embedder, np.random.default_rng(0))
        teacher = student = None
        if precision is not None:
            network = FrozenSegmentor(model.teacher, model.data_preprocessor, precision)
            truths = {s.digest: resize_labels(masks[s.name], size) for s in samples}
            views = self.settings.teacher_views  # the expected draw has as many of each scale
            drawn = views.choices[:: len(views.choices) // views.count]
            teacher = TrueTeacher(network, size, drawn, truths=truths)
            student = SoftNetwork(network, size)
        self.label = partial(label_samples, labeller, samples, size, teacher, student)
        self._folder = tempfile.TemporaryDirectory()
        self.store = LabelStore(Path(self._folder.name))
        for sample in samples:
            self.store.write(sample.key, [Label.of(torch.ones(1, *size))] * 3, [True] * 3)

    def keep(self, outcomes: Iterable[Outcome]) -> None:
        for outcome in outcomes:
            refresh_pool(outcome, self.store, PoolRule(), self.settings.judge)

    def run(self) -> None:
        self.keep(self.label())
