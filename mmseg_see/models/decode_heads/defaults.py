"""The settings that our heads share."""

from typing import Any

from ..layers import BATCH_NORM


def with_defaults(settings: dict[str, Any]) -> dict[str, Any]:
    """For ``BaseDecodeHead``. Unless told otherwise there is one object class, in one channel."""
    defaults = {'num_classes': 2, 'dropout_ratio': 0, 'norm_cfg': BATCH_NORM}
    if settings.get('num_classes', 2) == 2:
        defaults |= {'out_channels': 1, 'threshold': 0.5}
    return defaults | settings
