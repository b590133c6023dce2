"""Lets ``init_cfg`` name weights as ``hf://owner/model`` or ``hf://a/folder``."""

from mmengine.runner import CheckpointLoader
from torch import Tensor

from ..utils import weights

GIVE_FOLDER = weights.backbone_option('init_cfg.checkpoint=hf://FOLDER')


@CheckpointLoader.register_scheme(prefixes='hf://', force=True)
def load_from_hub(name: str, map_location: object = None) -> dict[str, Tensor]:
    state = weights.read_weights(weights.locate(name.removeprefix('hf://'), give=GIVE_FOLDER))
    return {key: value for key, value in state.items() if not key.startswith('fc.')}
