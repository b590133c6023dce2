"""Finding and reading pretrained weights."""

from pathlib import Path

import torch
from safetensors.torch import load_file

from .errors import InputError

WEIGHTS_FILE = 'model.safetensors'


def locate(model: str, filename: str = WEIGHTS_FILE) -> Path:
    """A file of ``model``: a Hugging Face name, a folder, or a weights file."""
    path = Path(model).expanduser()
    if path.is_file():
        return path if filename == WEIGHTS_FILE else path.with_name(filename)
    if path.is_dir() or path.suffix in ('.pth', '.pt', '.safetensors'):
        wanted = path / filename if path.is_dir() else path
        if not wanted.is_file():
            raise InputError(f'{wanted}: no such file.')
        return wanted

    from huggingface_hub import hf_hub_download, try_to_load_from_cache

    try:
        cached = try_to_load_from_cache(model, filename)
        return Path(cached if isinstance(cached, str) else hf_hub_download(model, filename))
    except Exception as error:
        raise InputError(
            f'Could not get {filename} of {model} ({type(error).__name__}). Download '
            f'https://huggingface.co/{model}/resolve/main/{filename} into a folder, '
            'and give that folder in place of the name.'
        ) from error


def read_weights(path: Path) -> dict[str, torch.Tensor]:
    """Map a state dict from disk. Nothing in the file can run."""
    try:
        if path.suffix in ('.pth', '.pt'):
            state = torch.load(str(path), 'cpu', weights_only=True, mmap=True)
            return state.get('state_dict', state)
        return load_file(path)
    except Exception as error:
        raise InputError(f'{path}: not a readable weights file ({error}).') from error
