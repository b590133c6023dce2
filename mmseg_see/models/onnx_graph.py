"""Turns the deployed networks into an ONNX graph. It needs the optional ``onnx``."""

import io
import warnings
from collections.abc import Sequence
from typing import Any

import onnx
import torch
from torch import Tensor, nn

from ..utils.images import Size
from ..utils.input_size import InputSize
from .backbones.timm import TimmBackbone
from .deployed import Deployed, DeployedInTiles, TileLogits
from .inference import FrozenSegmentor


def build(
    network: FrozenSegmentor, threshold: float, input_size: InputSize, whole_size: Size
) -> onnx.ModelProto:
    """A network in tiles takes any size; another takes only ``whole_size``."""
    size = network.tiling.size if network.tiling else whole_size
    if isinstance(backbone := network.segmentor.backbone, TimmBackbone):
        backbone.fix_input_size(size)
    images = torch.zeros(2, *size, 3, dtype=torch.uint8)
    names = ['image', 'probability', *(['classes'] if network.segmentor.num_classes > 2 else [])]
    with torch.no_grad(), warnings.catch_warnings():
        warnings.simplefilter('ignore')  # the tracer's doubts; `export` checks the result
        if not network.tiling:
            return _exported(Deployed(network, threshold), images, names)
        loops = torch.jit.script(DeployedInTiles(network, threshold, input_size))
        model = _exported(loops, images, names, ('batch', 'height', 'width'))
        inner = _exported(TileLogits(network), torch.zeros(2, 3, *size), ['in', 'out'])
    _replace_convolution(model.graph, onnx.compose.add_prefix(inner, 'tile/').graph)
    return model


def _exported(
    module: nn.Module, example: Tensor, names: Sequence[str], axes: Sequence[str] = ('batch',)
) -> onnx.ModelProto:
    """``names`` are the input's, then the outputs'. Their first ``axes`` may have any length."""
    tracing: dict[str, Any] = {'dynamo': False} if torch.__version__ >= '2.5' else {}
    content: Any = io.BytesIO()
    torch.onnx.export(
        module.eval(),
        (example,),
        content,
        input_names=names[:1],
        output_names=names[1:],
        dynamic_axes={name: dict(enumerate(axes)) for name in names},
        opset_version=17,
        **tracing,
    )
    return onnx.load_from_string(content.getvalue())


def _replace_convolution(graph: onnx.GraphProto, inner: onnx.GraphProto) -> None:
    """Put ``inner`` in the place of the one convolution, which is two loops deep."""
    body = _loop_body(_loop_body(graph))
    nodes = list(body.node)
    (index,) = (i for i, node in enumerate(nodes) if node.op_type == 'Conv')
    (source, weight), (target,) = nodes[index].input, nodes[index].output
    nodes[index : index + 1] = [
        onnx.helper.make_node('Identity', [source], [inner.input[0].name]),
        *inner.node,
        onnx.helper.make_node('Identity', [inner.output[0].name], [target]),
    ]
    del body.node[:]
    body.node.extend(nodes)
    body.initializer.extend(inner.initializer)
    for unused in [tensor for tensor in graph.initializer if tensor.name == weight]:
        graph.initializer.remove(unused)


def _loop_body(graph: onnx.GraphProto) -> onnx.GraphProto:
    (loop,) = (node for node in graph.node if node.op_type == 'Loop')
    return onnx.helper.get_node_attr_value(loop, 'body')
