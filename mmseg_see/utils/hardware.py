"""Device, precision and batch size for the machine at hand."""

import ctypes
import platform

import torch

from .errors import require_choice


def default_device() -> torch.device:
    return torch.device('cuda' if torch.cuda.is_available() else 'cpu')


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


def autocast(precision: str, device: torch.device) -> torch.autocast:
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
    free, _ = torch.cuda.mem_get_info(device)
    free += torch.cuda.memory_reserved(device) - torch.cuda.memory_allocated(device)
    return max(1, min(128, free // 2 // bytes_each))


def reuse_freed_memory() -> None:
    """Keep glibc from unmapping every large tensor.

    Each new mapping is zeroed page by page, which on a CPU can cost more than the
    layer that fills it.
    """
    if platform.libc_ver()[0] == 'glibc':
        trim_threshold, mmap_threshold = -1, -3
        mallopt = ctypes.CDLL(None).mallopt
        mallopt(trim_threshold, 2**31 - 1)
        if not mallopt(mmap_threshold, 2**28):
            mallopt(mmap_threshold, 2**25)  # the most that older versions take
