"""Multi-density prompt extraction: from annotations and a coarse mask to prompts."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

import numpy as np

from ..annotations.record import to_points
from ..sam import Prompt
from ..utils.errors import require_choice
from ..utils.images import size_of
from ..utils.regions import Window, bounding_window
from . import geometry
from .scene import Scene
from .targets import Target

INGREDIENTS = ('negatives', 'points', 'box', 'mask')
SURE_FOREGROUND, SURE_BACKGROUND = 0.9, 0.1  # the paper's "value 1" and "value 0"
BOX_RULES: dict[str, Callable[[np.ndarray], np.ndarray]] = {
    'directional': lambda coefficients: coefficients,
    'tight': np.zeros_like,
    'max': lambda coefficients: np.full_like(coefficients, coefficients.max()),
    'min': lambda coefficients: np.full_like(coefficients, coefficients.min()),
}


@dataclass(frozen=True)
class Prompter:
    """Builds each object's prompts.

    Args:
        sets: One prompt per entry, each naming its ingredients joined by '+':
            'negatives' (marks of the background and of other classes) and the teacher's 'points',
            'box' and 'mask'. Annotated object marks and boxes are in all of them.
        blocks: Blocks per side of the bounding box; C is its square.
        point_rule: 'nine_block', 'random_in_block' or 'random'.
        box_rule: 'directional', 'tight', or the 'max' or 'min' of the four sides.
        mask_rule: 'sure' marks only sure pixels; 'soft' passes the vote share.
        mask_logits: The mask prompt off and on the object. Strong values make SAM
            copy the teacher's errors.
        min_area: Unannotated parts of the teacher's mask below this share of the
            largest are specks.
        max_objects: Most unannotated objects to prompt in one image.
        only_marked: In an annotated image, prompt no unannotated object.
        corrects: An object's clicks beyond its first mark, and background clicks near it, are
            kept out of those prompts. They mend the mask where it is wrong, and only there.
    """

    sets: Sequence[str] = ('negatives+points+box+mask',)
    blocks: int = 3
    point_rule: str = 'nine_block'
    box_rule: str = 'directional'
    mask_rule: str = 'sure'
    mask_logits: Sequence[float] = (0.0, 1.0)
    min_area: float = 0.1
    max_objects: int = 8
    only_marked: bool = False
    # The repr names stored quick teachers, which serve with or without this.
    corrects: bool = field(default=False, repr=False)

    def __post_init__(self) -> None:
        if isinstance(self.sets, str):
            object.__setattr__(self, 'sets', (self.sets,))
        for name in filter(None, '+'.join(self.sets).split('+')):
            require_choice('A prompt ingredient', name, INGREDIENTS)
        rules = ('nine_block', 'random_in_block', 'random')
        require_choice('point_rule', self.point_rule, rules)
        require_choice('box_rule', self.box_rule, BOX_RULES)
        require_choice('mask_rule', self.mask_rule, ('sure', 'soft'))

    def __call__(self, target: Target, scene: Scene, rng: np.random.Generator) -> list[Prompt]:
        """One prompt per set; sets that come to the same are sent once."""
        given = self.marked_points(target)
        negatives = self._negatives(target, scene)
        taught, available = Prompt(), {'negatives'} if len(negatives) else set()
        if target.region is not None:
            coarse = scene.coarse.share_of(target.category)
            taught = self.from_coarse_mask(coarse, target.region, rng)
            available |= {'points', 'box', 'mask'}
        prompts = []
        for chosen in dict.fromkeys(frozenset(s.split('+')) & available for s in self.sets):
            foreground = [given, taught.foreground] if 'points' in chosen else [given]
            background = [negatives if 'negatives' in chosen else negatives[:0]]
            background += [taught.background] if 'points' in chosen else []
            box = taught.box if target.box is None and 'box' in chosen else target.box
            mask = taught.mask if 'mask' in chosen else None
            if sum(map(len, foreground)) or box is not None or mask is not None:
                prompts.append(Prompt(np.vstack(foreground), np.vstack(background), box, mask))
        return prompts

    def marked_points(self, target: Target) -> np.ndarray:
        return np.vstack([target.clicks, self._along(target.strokes)])

    def _along(self, strokes: np.ndarray) -> np.ndarray:
        return to_points(geometry.spread_over(strokes, self.blocks), size_of(strokes))

    def _negatives(self, target: Target, scene: Scene) -> np.ndarray:
        """The background's marks, and key points of the other classes'."""
        return np.vstack(
            [
                scene.annotation.background_clicks,
                self._along(scene.background_strokes),
                self._along(scene.rivals_of(target.category)),
            ]
        )

    def from_coarse_mask(
        self, coarse: np.ndarray, region: np.ndarray, rng: np.random.Generator
    ) -> Prompt:
        """The paper's three prompts for the object that covers ``region``."""
        size, window = size_of(coarse), bounding_window(region)
        sure = region & (coarse >= SURE_FOREGROUND)
        sure = sure if sure.any() else region
        empty = coarse <= SURE_BACKGROUND
        unsure = ~empty & (coarse < SURE_FOREGROUND)
        growth = geometry.expansion_coefficients(unsure, window)
        off, on = self.mask_logits
        shown = sure if self.mask_rule == 'sure' else coarse * region
        return Prompt(
            to_points(self._pick(sure, window, None, rng), size),
            to_points(self._pick(empty, window, geometry.distance_to(sure), rng), size),
            geometry.expanded_box(window, BOX_RULES[self.box_rule](growth), size),
            (off + (on - off) * shown).astype(np.float32),
        )

    def _pick(
        self,
        allowed: np.ndarray,
        window: Window,
        merit: np.ndarray | None,
        rng: np.random.Generator,
    ) -> np.ndarray:
        if self.point_rule == 'random':
            return rng.permutation(np.argwhere(allowed))[: self.blocks**2]
        if self.point_rule == 'random_in_block':
            merit = rng.random(allowed.shape)
        return geometry.pixel_per_block(allowed, window, self.blocks, merit)
