"""The config inside a checkpoint, read as data.

MMEngine would execute its text, and its registries import any dotted ``type``.
"""

import ast
import re
from typing import Any

from mmengine.registry import DefaultScope
from mmseg.registry import MODELS
from torch import nn

# No brackets, spaces or slashes: some layers evaluate or open their string arguments.
TAME_TEXT = re.compile(r'[\w.+-]*', re.ASCII)
TYPE_NAME = re.compile(r'((mmseg|mmpretrain)\.)?\w+', re.ASCII)
LOADS_WEIGHTS = (
    'init_cfg',
    'pretrained',
    'checkpoint',
    'pretrained_cfg',
    'pretrained_cfg_overlay',
    'checkpoint_path',
)


class _DictCalls(ast.NodeTransformer):
    def visit_Call(self, node: ast.Call) -> ast.AST:
        self.generic_visit(node)
        if getattr(node.func, 'id', None) != 'dict':
            return node
        if node.args:
            return node.args[0]
        keys: list[ast.expr | None] = [ast.Constant(word.arg) for word in node.keywords]
        return ast.Dict(keys, [word.value for word in node.keywords])


def read_setting(text: str, name: str) -> Any:
    """The literal assigned to ``name`` in ``Config.pretty_text``."""
    for statement in ast.parse(text).body:
        if isinstance(statement, ast.Assign) and getattr(statement.targets[0], 'id', '') == name:
            try:
                return ast.literal_eval(_DictCalls().visit(statement.value))
            except ValueError as error:
                raise ValueError(f"its config's {name} holds code, not plain values") from error
    raise ValueError(f'its config has no {name}')


def without_weights(config: Any) -> Any:
    """A model config that builds without reading or downloading anything."""
    if isinstance(config, list | tuple):
        return type(config)(map(without_weights, config))
    if not isinstance(config, dict):
        return config
    kept = {k: without_weights(v) for k, v in config.items() if k not in LOADS_WEIGHTS}
    if 'timm' in str(config.get('type')).lower():  # these default to downloading
        kept['pretrained'] = False
    if config.get('type') == 'SAMAdapterBackbone':
        kept['model'] = None
    return kept


def require_tame(config: Any) -> None:
    """Allow only registered layers, with numbers and plain words as arguments."""
    if isinstance(config, str) and not TAME_TEXT.fullmatch(config):
        raise ValueError(f'its model config holds the text {config[:60]!r}')
    if isinstance(config, dict):
        require_tame([*config, *config.values()])
        if config.get('_scope_', 'mmseg') not in ('mmseg', 'mmpretrain'):
            raise ValueError(f'its model config names the scope {config["_scope_"]!r}')
        if 'type' in config:
            _require_layer(config['type'], config.get('_scope_', 'mmseg'))
    elif isinstance(config, list | tuple | set):
        for inner in config:
            require_tame(inner)
    elif not isinstance(config, str | int | float | None):
        raise ValueError(f'its model config holds a {type(config).__name__}')


def _require_layer(name: object, scope: str) -> None:
    if isinstance(name, str) and TYPE_NAME.fullmatch(name):
        if name == 'OHEMPixelSampler':
            return
        with DefaultScope.overwrite_default_scope(scope):
            found = MODELS.get(name if '.' in name else f'{scope}.{name}') or MODELS.get(name)
        if isinstance(found, type) and issubclass(found, nn.Module):
            return
    raise ValueError(f'its model config names {name!r}, which is not a registered layer')
