"""A trained model in forms that are easy to deploy."""

import json
import logging
import warnings
from pathlib import Path
from typing import Any

import torch
from mmengine.config import Config
from torch import Tensor, nn

from ..checkpoints.format import FORMAT_VERSION, VERSION_KEY
from ..checkpoints.trained import Trained
from ..datasets.dataset import SEEDataset
from ..models.backbones.timm import TimmBackbone
from ..models.inference import FrozenSegmentor
from ..utils.errors import InputError
from ..utils.files import PathLike, atomic_path, write_atomically
from ..utils.outputs import claim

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
    folder = claim(out or Path(checkpoint).parent / 'export', names, [checkpoint, config])
    text = _plain_config(trained).pretty_text
    meta = {'cfg': text, 'dataset_meta': SEEDataset.METAINFO, VERSION_KEY: FORMAT_VERSION}
    with atomic_path(folder / 'model.pth') as partial:
        torch.save({'meta': meta, 'state_dict': dict(trained.segmentor.state_dict())}, partial)
    write_atomically(folder / 'model.py', text)
    if onnx:
        _write_onnx(trained, folder / 'model.onnx')
    return [folder / name for name in names]


def _plain_config(trained: Trained) -> Config:
    pipeline = [
        {'type': 'LoadImageFromFile'},
        {'type': 'Resize', 'scale': trained.size[::-1], 'keep_ratio': False},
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


class _Deployed(nn.Module):
    """RGB uint8 (N, H, W, 3) -> probabilities (N, H, W); normalisation is inside."""

    def __init__(self, network: FrozenSegmentor) -> None:
        super().__init__()
        self.network = network

    def forward(self, image: Tensor) -> Tensor:
        return self.network.logits(image.permute(0, 3, 1, 2).float()).sigmoid()


def _write_onnx(trained: Trained, path: Path) -> None:
    try:
        import onnx
        import onnxruntime
    except ImportError as error:
        raise InputError(
            'model.pth is written. ONNX needs `pip install onnx onnxruntime`; '
            'or leave it out with --no-onnx.'
        ) from error

    model = _Deployed(trained.frozen('float32', 'cpu')).eval()
    if isinstance(backbone := model.network.segmentor.backbone, TimmBackbone):
        backbone.fix_input_size(trained.size)
    generator = torch.Generator().manual_seed(0)
    images = torch.randint(256, (5, *trained.size, 3), generator=generator, dtype=torch.uint8)
    tracing: dict[str, Any] = {'dynamo': False} if torch.__version__ >= '2.5' else {}
    with atomic_path(path) as partial, torch.no_grad(), warnings.catch_warnings():
        warnings.simplefilter('ignore')  # the tracer's doubts; the result is checked below
        torch.onnx.export(
            model,
            (images[:2],),
            str(partial),
            input_names=['image'],
            output_names=['probability'],
            dynamic_axes={'image': {0: 'batch'}, 'probability': {0: 'batch'}},
            opset_version=17,
            **tracing,
        )
        graph = onnx.load(partial)
        notes = {VERSION_KEY: FORMAT_VERSION, 'threshold': trained.threshold}
        onnx.helper.set_model_props(graph, {k: json.dumps(v) for k, v in notes.items()})
        onnx.save(graph, partial)
        session = onnxruntime.InferenceSession(str(partial), providers=['CPUExecutionProvider'])
        (theirs,) = session.run(None, {'image': images[2:].numpy()})
        gap = float((model(images[2:]) - torch.from_numpy(theirs)).abs().max())
        if not gap <= ONNX_TOLERANCE:
            raise InputError(f'{path}: not written, as it differs from torch by {gap:.2g}.')
    logger.info(f'ONNX agrees with torch within {gap:.1g}.')
