"""The settings of labelling, under the same names in the hook, ``label`` and ``fit``."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass, field, fields
from typing import Any

import numpy as np
import torch

from ..sam import EmbeddingCache, Sam
from ..utils.errors import InputError, require_choice
from ..utils.files import PathLike
from .ablations import TeacherOnlyLabeller
from .embedder import Embedder
from .labeller import Labeller
from .prompts import Prompter
from .selection import Selector
from .tracing import Tracer
from .verdict import Judge
from .views import Views
from .windows import Zoom

AnyLabeller = Labeller | TeacherOnlyLabeller


@dataclass(frozen=True)
class SamSettings:
    """As ``Sam`` takes them; without a device, it runs where the rest does."""

    model: str = 'facebook/sam-vit-huge'
    size: int = 1024
    precision: str | None = None
    device: str | None = None


@dataclass(frozen=True)
class CacheSettings:
    """As ``EmbeddingCache`` takes them."""

    folder: PathLike | None = None
    max_gb: float = 40


@dataclass(frozen=True)
class QuickSettings:
    """Of the quick teacher.

    Args:
        backbone: A plain ViT of timm, whose features it reads beside SAM's; or None.
        weights: A folder with that model's weights, in place of the hub's.
        rounds: How often its maps prompt SAM, for labels that it is then fitted to anew.
        fewest_images: With fewer annotated images, SAM labels alone.
        most_images: It learns from no more, so its time and memory are bounded.
    """

    backbone: str | None = 'vit_small_patch14_reg4_dinov2.lvd142m'
    weights: str | None = None
    rounds: int = 2
    fewest_images: int = 12
    most_images: int = 200

    def __post_init__(self) -> None:
        if min(self.rounds, self.fewest_images, self.most_images) < 1:
            raise InputError("The quick teacher's rounds and numbers of images must be 1 or more.")


@dataclass(frozen=True)
class LabelSettings:
    """Each part's class describes its own. With ``sam=None`` the teacher labels alone.

    ``zoom`` and ``quick_teacher`` go beyond the paper, and are off unless they are given.
    """

    sam: SamSettings | None = field(default_factory=SamSettings)
    cache: CacheSettings = field(default_factory=CacheSettings)
    teacher_views: Views = field(default_factory=Views)
    sam_views: Views = field(default_factory=Views)
    prompter: Prompter = field(default_factory=Prompter)
    selector: Selector = field(default_factory=Selector)
    judge: Judge = field(default_factory=Judge)
    zoom: Zoom | None = None
    quick_teacher: QuickSettings | None = None

    @classmethod
    def parse(cls, config: Mapping[str, Any]) -> 'LabelSettings':
        """From nested dicts, as a config holds them."""
        parts: dict[str, Any] = {}
        for name, given in config.items():
            require_choice('A setting of the labeller', name, PARTS)
            if given is None and name in ('sam', 'zoom', 'quick_teacher'):
                parts[name] = None
                continue
            if not isinstance(given, Mapping | None):
                raise InputError(f'{name} is {given!r}, but it is a group: set {name}.NAME=VALUE.')
            for key in given or {}:
                require_choice(f'A setting of {name}', key, [f.name for f in fields(PARTS[name])])
            parts[name] = PARTS[name](**given or {})
        return cls(**parts)

    def build_embedder(self, device: torch.device) -> Embedder | None:
        if self.sam is None:
            return None
        sam = Sam(self.sam.model, self.sam.size, self.sam.precision, self.sam.device or device)
        return Embedder(sam, EmbeddingCache(**asdict(self.cache)))

    def build_labeller(
        self, embedder: Embedder | None, rng: np.random.Generator, tracer: Tracer | None = None
    ) -> AnyLabeller:
        """For one pass; ``rng`` draws SAM's views if they are random."""
        if embedder is None:
            return TeacherOnlyLabeller(self.judge)
        views = self.sam_views.draw(rng)
        return Labeller(
            embedder, views, self.prompter, self.selector, self.judge, self.zoom, tracer
        )


PARTS: dict[str, Any] = {
    'sam': SamSettings,
    'cache': CacheSettings,
    'teacher_views': Views,
    'sam_views': Views,
    'prompter': Prompter,
    'selector': Selector,
    'judge': Judge,
    'zoom': Zoom,
    'quick_teacher': QuickSettings,
}
