"""What a labelling pass sends to the log and to the visualiser's back ends."""

import numpy as np
import torch
from mmengine.runner import Runner

from ..models.inference import FrozenSegmentor
from ..models.necks.grouping import FeatureGrouping
from ..pseudo_labels.batches import Outcome
from ..pseudo_labels.label import Label
from ..pseudo_labels.uncertainty import pixel_weights
from ..review import pictures
from ..utils.images import resize, size_of


def log_figures(runner: Runner, title: str, figures: dict[str, float]) -> None:
    summary = ', '.join(f'{name} {value:.3f}' for name, value in figures.items())
    runner.logger.info(f'Pseudo-labels at {title}: {summary}')
    scalars = {f'pseudo_labels/{name}': value for name, value in figures.items()}
    runner.visualizer.add_scalars(scalars, step=runner.iter)


def log_label(runner: Runner, outcome: Outcome, teacher: FrozenSegmentor | None) -> None:
    result = outcome.result
    image = resize(outcome.photo.pixels, result.label.size)
    coarse = (result.coarse or Label.blank(result.label.size)).share.numpy()
    prompted = image
    for prompt in (prompt for guess in result.guesses for prompt in guess.prompts):
        boxes = [] if prompt.box is None else [prompt.box]
        prompted = pictures.with_points(prompted, prompt.foreground, prompt.background, boxes)
    panels = {
        'image': image,
        'annotation': pictures.with_annotation(image, result.annotation),
        'teacher': pictures.grey(coarse),
        'prompts': prompted,
        'pseudo-label': pictures.with_mask(image, result.label.decided()),
        'weights': pictures.grey(pixel_weights(result.label.share).numpy()),
    }
    name = outcome.sample.name.replace('/', '_')
    runner.visualizer.add_image(f'label_{name}', pictures.sheet([panels]), runner.iter)
    if teacher is not None and (groups := group_maps(teacher, image)):
        runner.visualizer.add_image(f'groups_{name}', pictures.sheet([groups]), runner.iter)


def group_maps(network: FrozenSegmentor, image: np.ndarray) -> dict[str, np.ndarray]:
    """Fig. 11: each prototype's share of each pixel, after the last iteration."""
    panels = {}
    for module in network.modules():
        if not isinstance(module, FeatureGrouping):
            continue
        seen: dict[str, torch.Tensor] = {}
        hooks = [
            module.register_forward_hook(lambda _m, _i, out, s=seen: s.update(features=out)),
            module.assign.register_forward_hook(lambda _m, _i, out, s=seen: s.update(shares=out)),
        ]
        network(torch.tensor(image).permute(2, 0, 1)[None])
        for hook in hooks:
            hook.remove()
        shares = seen['shares'][0].T.unflatten(1, seen['features'].shape[2:]).float().cpu()
        for index, share in enumerate(shares.numpy(), start=1):
            panels[f'group {index} of {len(shares)}'] = pictures.heat(resize(share, size_of(image)))
    return panels
