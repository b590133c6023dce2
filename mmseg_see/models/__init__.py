"""The networks and losses, registered in ``mmseg.registry.MODELS``."""

import mmseg  # noqa: F401  # first: this completes the package's own registration

from . import hub
from .backbones.sam_adapter import SAMAdapterBackbone
from .backbones.timm import TimmBackbone
from .decode_heads.reverse_attention import ReverseAttentionHead
from .decode_heads.sharp import SharpHead
from .losses.see_loss import SEELoss
from .necks.hgfg import HGFGNeck
from .segmentors.see import SEE
from .segmentors.tta import SEETTAModel

__all__ = [
    'SEE',
    'HGFGNeck',
    'ReverseAttentionHead',
    'SAMAdapterBackbone',
    'SEELoss',
    'SEETTAModel',
    'SharpHead',
    'TimmBackbone',
    'hub',
]
