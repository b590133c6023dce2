"""The data set, its transforms and its sampler, in MMSeg's registries."""

import mmseg  # noqa: F401  # first: this completes the package's own registration

from .dataset import SEEDataset
from .sampler import LabelledInEveryBatchSampler
from .windows import RandomWindow

__all__ = ['LabelledInEveryBatchSampler', 'RandomWindow', 'SEEDataset']
