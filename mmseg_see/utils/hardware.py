"""Device, precision and batch size for the machine at hand."""

import re
from contextlib import AbstractContextManager, nullcontext

import torch

from .errors import InputError, require_choice

Device = torch.device | str | None


def choose_device(wanted: Device = None) -> torch.device:
    """By default a CUDA GPU if there is one. Apple's GPU is used only when asked for."""
    try:
        device = torch.device(wanted or ('cuda' if torch.cuda.is_available() else 'cpu'))
    except RuntimeError as error:
        raise InputError(f'The device is {wanted!r}; use cpu, cuda, cuda:N or mps.') from error
    require_choice('The device', device.type, ('cpu', 'cuda', 'mps'))
    if device.type == 'mps' and not torch.backends.mps.is_available():
        raise InputError('torch finds no MPS device here. Use --device cpu.')
    if device.type == 'cuda':
        _require_usable_gpu(device)
    return device


def _require_usable_gpu(device: torch.device) -> None:
    if (device.index or 0) >= (count := torch.cuda.device_count()):
        raise InputError(f'There is no {device}: torch finds {count} GPUs. Use --device cpu.')
    # Code for an older minor version runs; "compute" code is compiled for any later GPU.
    major, minor = torch.cuda.get_device_capability(_index_of(device))
    built = re.findall(r'(sm|compute)_(\d+)(\d)', ' '.join(torch.cuda.get_arch_list()))
    fits = [
        (int(a), int(b)) <= (major, minor) and (kind == 'compute' or int(a) == major)
        for kind, a, b in built
    ]
    if built and not any(fits):
        raise InputError(
            f'torch {torch.__version__} has no kernels for this GPU (compute capability '
            f'{major}.{minor}). Install a build that has, from pytorch.org, or use --device cpu.'
        )


def _index_of(device: torch.device) -> int:
    """Under a launcher, a GPU without a number is the rank's own."""
    if device.index is not None:
        return device.index
    return torch.cuda.current_device() if torch.cuda.is_initialized() else 0


def has_fast_bfloat16(device: torch.device) -> bool:
    if device.type == 'cuda':
        return torch.cuda.get_device_capability(device)[0] >= 8
    # Elsewhere bfloat16 is emulated, and far slower than float32.
    native = getattr(torch.cpu, '_is_avx512_bf16_supported', bool)
    return device.type == 'cpu' and native()


def resolve_precision(precision: str, device: torch.device) -> str:
    require_choice('precision', precision, ('auto', 'float32', 'bfloat16'))
    if precision == 'auto':
        return 'bfloat16' if has_fast_bfloat16(device) else 'float32'
    return precision


def autocast(precision: str, device: torch.device) -> AbstractContextManager:
    if device.type == 'mps':  # older torch refuses even a disabled autocast there
        return nullcontext()
    enabled = resolve_precision(precision, device) == 'bfloat16'
    return torch.autocast(device.type, torch.bfloat16, enabled=enabled)


def is_autocast_on_cpu(like: torch.Tensor) -> bool:
    """Asked of an operation, since torch's own query differs between its versions."""
    one = like.new_ones(1, 1)
    return like.device.type == 'cpu' and (one @ one).dtype == torch.bfloat16


def batch_that_fits(device: torch.device, bytes_each: int, on_cpu: int = 1) -> int:
    """Items per forward pass. A CPU is fastest while the batch fits its caches."""
    if device.type != 'cuda':
        return on_cpu
    free, _ = torch.cuda.mem_get_info(_index_of(device))  # older torch needs the number
    free += torch.cuda.memory_reserved(device) - torch.cuda.memory_allocated(device)
    return max(1, min(128, free // 2 // bytes_each))
