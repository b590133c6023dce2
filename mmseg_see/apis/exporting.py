"""A trained model in forms that are easy to deploy."""

import io
import json
import logging
from pathlib import Path

import torch
from mmengine.config import Config

from ..checkpoints.format import FORMAT_VERSION, VERSION_KEY
from ..checkpoints.trained import Trained
from ..outputs.folder import OutputFolder, claim
from ..utils.errors import InputError
from ..utils.files import PathLike, owned_names
from ..utils.logits import object_log_odds
from ..utils.masks import class_palette

ONNX_TOLERANCE = 1e-3
logger = logging.getLogger('mmseg_see')


def export(
    checkpoint: PathLike,
    out: PathLike | None = None,
    *,
    onnx: bool = True,
    config: PathLike | None = None,
) -> list[Path]:
    """Write ``model.pth``, ``model.py`` and ``model.onnx``, and return their paths.

    ``model.pth`` is a plain MMSeg checkpoint of one network, and ``model.py`` its config.

    Args:
        checkpoint: From training. It need not be trusted.
        out: The output folder; by default ``export`` beside the checkpoint.
        onnx: Write the ONNX model too, checked against torch in onnxruntime.
        config: Only for a model with layers of your own: its config file.
    """
    trained = Trained.load(checkpoint, config=config)
    names = ['model.pth', 'model.py', *(['model.onnx'] if onnx else [])]
    with claim(out or Path(checkpoint).parent / 'export', names, [checkpoint, config]) as folder:
        write_model(trained, folder)
        if onnx:
            folder.write('model.onnx', _as_onnx(trained))
    return [folder.path / name for name in names]


def write_model(trained: Trained, folder: OutputFolder) -> None:
    """If another model is there, it is moved aside with all that belongs to it."""
    text, names = _plain_config(trained).pretty_text, trained.class_names
    about = {'classes': names, 'palette': [list(color) for color in class_palette(len(names))]}
    meta = {'cfg': text, 'dataset_meta': about, VERSION_KEY: FORMAT_VERSION}
    content = io.BytesIO()
    torch.save({'meta': meta, 'state_dict': dict(trained.segmentor.state_dict())}, content)
    path = folder.path / 'model.pth'
    if path.exists() and path.read_bytes() != content.getbuffer():
        belonging = ['model.onnx', 'model.py', 'config.py', 'self_check.json']
        for name in filter(folder.holds, belonging):
            folder.set_aside(name)
        if 'model.pth' in owned_names(folder.path / 'export'):
            folder.set_aside('export')
        folder.set_aside('model.pth')
    folder.write('model.pth', content.getvalue())
    folder.write('model.py', text)


def _plain_config(trained: Trained) -> Config:
    pipeline = [
        {'type': 'LoadImageFromFile'},
        trained.resize,
        {'type': 'PackSegInputs'},
    ]
    return Config(
        {
            'custom_imports': {'imports': ['mmseg_see']},
            'default_scope': 'mmseg',
            'model': trained.config,
            'test_pipeline': pipeline,
            'test_dataloader': {'dataset': {'pipeline': pipeline}},
            'visualizer': {'type': 'SegLocalVisualizer', 'name': 'visualizer'},
        }
    )


def _as_onnx(trained: Trained) -> bytes:
    try:
        import onnx
        import onnxruntime

        from ..models import onnx_graph
    except ImportError as error:
        raise InputError(
            'model.pth is written. ONNX needs `pip install onnx onnxruntime`; '
            'or leave it out with --no-onnx.'
        ) from error

    network = trained.frozen('float32', 'cpu')
    graph = onnx_graph.build(network, trained.threshold, trained.input_size, trained.size)
    notes = {
        VERSION_KEY: FORMAT_VERSION,
        'threshold': trained.threshold,
        'classes': trained.class_names,
    }
    onnx.helper.set_model_props(graph, {k: json.dumps(v) for k, v in notes.items()})
    content = graph.SerializeToString()
    session = onnxruntime.InferenceSession(content, providers=['CPUExecutionProvider'])
    # One row of tiles will do, and a whole input may have a hundred.
    shape = (1, *trained.input_size((1, 8))) if network.tiling else (3, *trained.size)
    generator = torch.Generator().manual_seed(0)
    images = torch.randint(256, (*shape, 3), generator=generator, dtype=torch.uint8)
    ours = object_log_odds(network(images.permute(0, 3, 1, 2))).sigmoid()
    (theirs,) = session.run(['probability'], {'image': images.numpy()})
    if not (gap := float((ours - torch.from_numpy(theirs)).abs().max())) <= ONNX_TOLERANCE:
        raise InputError(f'model.onnx is not written, as it differs from torch by {gap:.2g}.')
    logger.info(f'ONNX agrees with torch within {gap:.1g}.')
    return content
