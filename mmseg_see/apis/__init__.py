"""Every command as a Python function: ``from mmseg_see.apis import label``."""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from ..annotations import ReadOptions as ReadOptions
    from .caching import cache as cache
    from .checking import check as check
    from .demonstration import demo as demo
    from .evaluating import evaluate as evaluate
    from .exporting import export as export
    from .fitting import fit as fit
    from .labelling import label as label
    from .predicting import predict as predict
    from .predictor import Predictor as Predictor
    from .reviewing import review as review
    from .simulating import simulate as simulate
    from .training import test as test
    from .training import train as train

# Imported on first use, since most of them bring in torch.
_MODULES = {
    'Predictor': '.predictor',
    'ReadOptions': '..annotations',
    'cache': '.caching',
    'check': '.checking',
    'demo': '.demonstration',
    'evaluate': '.evaluating',
    'export': '.exporting',
    'fit': '.fitting',
    'label': '.labelling',
    'predict': '.predicting',
    'review': '.reviewing',
    'simulate': '.simulating',
    'test': '.training',
    'train': '.training',
}


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f'{__name__} has no {name!r}')
    return getattr(importlib.import_module(_MODULES[name], __name__), name)
