"""Generated images, random weights, and the shipped configs pointed at them."""

from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import torch
from benchmarks.common import load, true_masks
from mmengine.config import Config
from segment_anything.build_sam import _build_sam

from mmseg_see.annotations import Sample
from mmseg_see.apis.configs import load_config
from mmseg_see.checkpoints.stored_config import without_weights
from mmseg_see.demo.camouflage import write_data_set
from mmseg_see.pseudo_labels.settings import QuickSettings

HEADLINE, FAST = 'see_r50_cod10k_scribble', 'see_fast_cod10k_scribble'


@dataclass(frozen=True)
class Scale:
    vit: tuple[int, int, int, list[int]]  # width, depth, heads and global blocks
    images: int
    image_size: tuple[int, int]
    sam_size: int
    short_sam_size: int  # where the CPU must encode many views
    input_size: int | None  # None: the config's own
    repeats: int
    compile: Any
    options: dict[str, dict[str, Any]] = field(default_factory=dict)  # by config


FULL = Scale((1280, 32, 16, [7, 15, 23, 31]), 16, (480, 640), 1024, 128, None, 10, True)
TINY = Scale(
    vit=(32, 2, 2, [1]),
    images=2,
    image_size=(48, 64),
    sam_size=64,
    short_sam_size=64,
    input_size=64,
    repeats=1,
    compile={'backend': 'eager'},  # traces, but generates no code
    options={
        HEADLINE: {
            'model.segmentor.backbone': {'depth': 18, 'stem_channels': 8, 'base_channels': 8},
            'model.segmentor.neck': {'in_channels': [8, 16, 32, 64], 'channels': 8, 'reaches': [3]},
            'model.segmentor.decode_head': {'in_channels': [8, 8, 8, 8, 64], 'channels': 8},
            'teacher_views.count': 3,
            'sam_views.count': 2,
        },
    },
)


@dataclass
class Bench:
    folder: Path
    scale: Scale
    runs: dict[str, Path] = field(default_factory=dict)  # finished work folders, by name

    @cached_property
    def data(self) -> Path:
        write_data_set(self.folder / 'data', self.scale.images, 0, self.scale.image_size)
        return self.folder / 'data'

    @cached_property
    def samples(self) -> list[Sample]:
        return load(self.data / 'train', 'scribbles', None)

    @cached_property
    def masks(self) -> dict[str, np.ndarray]:
        return true_masks(self.data / 'train', None)

    @cached_property
    def stock_sam(self) -> torch.nn.Module:
        torch.manual_seed(0)
        sam = _build_sam(*self.scale.vit)
        for name, tensor in sam.image_encoder.named_parameters():
            if 'pos' in name:  # zeros would hide a wrong position
                torch.nn.init.normal_(tensor, std=0.02)
        return sam

    @cached_property
    def sam(self) -> str:
        torch.save(self.stock_sam.state_dict(), self.folder / 'sam.pth')
        return str(self.folder / 'sam.pth')

    @cached_property
    def sam_2(self) -> str:
        """SAM 2.1 tiny, which is transformers' default."""
        from transformers import Sam2Config, Sam2Model, logging

        logging.disable_progress_bar()
        torch.manual_seed(0)
        Sam2Model(Sam2Config()).save_pretrained(self.folder / 'sam2')
        return str(self.folder / 'sam2')

    @cached_property
    def quick_backbone(self) -> str:
        import timm

        torch.manual_seed(0)
        model = timm.create_model(QuickSettings.backbone)
        torch.save(model.state_dict(), self.folder / 'quick.pth')
        return str(self.folder / 'quick.pth')

    def config(self, name: str, options: dict[str, Any] | None = None) -> Config:
        cfg = load_config(name, self.scale.options.get(name), self.data, self.scale.input_size)
        cfg.model = without_weights(cfg.model.to_dict())
        ours = {
            'sam.model': self.sam if name == HEADLINE else self.sam_2,
            'sam.size': min(self.scale.sam_size, cfg.default_hooks.pseudo_label.sam.size),
            'cache.folder': str(self.folder / 'cache'),
            # A random SAM's labels must pass, or no step would use one.
            'judge': {'tau_a': None, 'tau_r': None, 'min_agreement': 0},
            'train_dataloader.batch_size': min(cfg.train_dataloader.batch_size, self.scale.images),
            'log_level': 'ERROR',
        }
        if name == FAST and self.scale.images >= QuickSettings.fewest_images:
            ours['quick_teacher.weights'] = self.quick_backbone
        elif name == FAST:
            ours['quick_teacher'] = None
        return load_config(load_config(cfg, ours), options)
