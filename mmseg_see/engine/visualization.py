"""Pictures of a pseudo-label's making, for the visualiser's back ends."""

import numpy as np
import torch
from mmengine.runner import Runner

from ..models.inference import FrozenSegmentor
from ..models.necks.grouping import FeatureGrouping
from ..pseudo_labels.labeller import Labelled
from ..pseudo_labels.uncertainty import pixel_weights
from ..review import pictures
from ..utils.images import resize, size_of


def log_label(runner: Runner, result: Labelled, teacher: FrozenSegmentor | None) -> None:
    label = result.label.numpy()
    image = resize(result.sample.read_image(), size_of(label))
    coarse = np.zeros_like(label) if result.coarse is None else result.coarse.numpy()
    prompted = image
    for prompt in result.prompts:
        boxes = [] if prompt.box is None else [prompt.box]
        prompted = pictures.with_points(prompted, prompt.foreground, prompt.background, boxes)
    panels = {
        'image': image,
        'annotation': pictures.with_annotation(image, result.annotation),
        'teacher': pictures.grey(coarse),
        'prompts': prompted,
        'pseudo-label': pictures.with_mask(image, label >= 0.5),
        'weights': pictures.grey(pixel_weights(result.label).numpy()),
    }
    name = result.sample.name.replace('/', '_')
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
