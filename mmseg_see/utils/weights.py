"""Finding and reading pretrained weights."""

import re
from pathlib import Path

import torch
from safetensors.torch import load_file

from .errors import InputError
from .torch_files import read_torch_file

WEIGHTS_FILE = 'model.safetensors'
SAM_2_FILES = (WEIGHTS_FILE, 'config.json')
WEIGHTS_SUFFIXES = ('.pth', '.pt', '.bin', '.safetensors')
HUB_NAME = re.compile(r'\w[\w.-]*/\w[\w.-]*', re.ASCII)
USUAL_OWNERS = ('facebook', 'timm')
# Where training scripts put the state dict; an averaged one is preferred, as in timm.
STATE_KEYS = ('state_dict_ema', 'model_ema', 'state_dict', 'model')
IN_PLACE_OF_THE_NAME = 'that folder in place of the name (--sam FOLDER)'


def locate(model: str, filename: str = WEIGHTS_FILE, give: str = IN_PLACE_OF_THE_NAME) -> Path:
    """A file of ``model``: a Hugging Face name, a folder, or a weights file.

    Args:
        give: How the user passes a folder, should the hub be out of reach.
    """
    path = Path(model).expanduser()
    if path.is_dir():
        return _require_file(path / filename)
    if path.is_file() or path.suffix in WEIGHTS_SUFFIXES:
        _require_file(path)
        is_weights = filename.endswith(WEIGHTS_SUFFIXES)
        return path if is_weights else _require_file(path.with_name(filename))
    if not HUB_NAME.fullmatch(model):
        raise _no_such_folder(model)
    return _download(model, filename, give)


def backbone_option(setting: str) -> str:
    """The ``give`` of a backbone whose folder goes into ``setting``."""
    return (
        f'--cfg-options model.segmentor.backbone.{setting} '
        '(in a config without SEE, the setting starts with model.backbone)'
    )


def _require_file(path: Path) -> Path:
    if not path.is_file():
        advice = " Download it from the model's page on huggingface.co, beside the weights."
        raise InputError(f'{path}: no such file.' + (advice if path.suffix == '.json' else ''))
    return path


def _no_such_folder(model: str) -> InputError:
    return InputError(
        f'{model}: no such folder or file. Give one that holds the weights, '
        'or a Hugging Face name of the form owner/model.'
    )


def _download(model: str, filename: str, give: str) -> Path:
    from huggingface_hub import hf_hub_download, try_to_load_from_cache
    from huggingface_hub.utils import GatedRepoError, RepositoryNotFoundError

    try:
        cached = try_to_load_from_cache(model, filename)
        return Path(cached if isinstance(cached, str) else hf_hub_download(model, filename))
    except Exception as error:
        owner = model.partition('/')[0]
        unknown = isinstance(error, RepositoryNotFoundError) and not isinstance(
            error, GatedRepoError
        )
        # A relative path such as weights/sam looks like a hub name.
        if unknown or (owner not in USUAL_OWNERS and Path(owner).is_dir()):
            raise _no_such_folder(model) from error
        is_sam_2 = 'sam2' in model.lower() or filename == 'config.json'
        addresses = ' and '.join(
            f'https://huggingface.co/{model}/resolve/main/{name}'
            for name in (SAM_2_FILES if is_sam_2 else [filename])
        )
        raise InputError(
            f'{model} is no folder here, and could not be had from the hub '
            f'({type(error).__name__}). Download {addresses} into a folder, and give {give}.'
        ) from error


def read_weights(path: Path) -> dict[str, torch.Tensor]:
    """Map a state dict from disk. Nothing in the file can run."""
    if path.suffix == '.safetensors' or _starts_as_safetensors(path):
        try:
            return load_file(path)
        except Exception as error:
            raise InputError(f'{path}: not a readable weights file ({error}).') from error
    state = read_torch_file(path)
    if isinstance(state, dict):
        state = next((state[key] for key in STATE_KEYS if isinstance(state.get(key), dict)), state)
        tensors = {k: v for k, v in state.items() if isinstance(k, str) and torch.is_tensor(v)}
        if tensors:
            return tensors
    raise InputError(f'{path}: not a readable weights file (it holds no named tensors).')


def _starts_as_safetensors(path: Path) -> bool:
    with path.open('rb') as file:
        return file.read(9)[8:] == b'{'  # a length, then JSON
