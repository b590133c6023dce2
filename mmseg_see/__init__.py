"""SEE and WS-SAM for MMSegmentation.

Importing this package registers all its parts in MMSeg's registries. That happens
the moment MMSeg itself is imported, before or after, so that commands which need
no model start without torch.
"""

import importlib
from types import ModuleType

from wrapt import register_post_import_hook

__version__ = '0.1.0'


def _adapt_mmengine(_: ModuleType) -> None:
    importlib.import_module('mmseg_see.compat').adapt_mmengine()


def _check_optimizers(_: ModuleType) -> None:
    importlib.import_module('mmseg_see.stack').require_optimizers_to_import()


def _check_mmseg(_: ModuleType) -> None:
    importlib.import_module('mmseg_see.stack').require_mmseg_to_import()


def _register_with_mmseg(_: ModuleType) -> None:
    importlib.import_module('mmseg_see.compat').adapt_mmseg()
    for part in ('models', 'datasets', 'evaluation.metric', 'engine'):
        importlib.import_module(f'mmseg_see.{part}')


# Each of these two modules is imported just before the one that may fail.
register_post_import_hook(_check_optimizers, 'mmengine.optim.optimizer.optimizer_wrapper')
register_post_import_hook(_check_mmseg, 'mmseg.version')
register_post_import_hook(_adapt_mmengine, 'mmengine')
register_post_import_hook(_register_with_mmseg, 'mmseg')
