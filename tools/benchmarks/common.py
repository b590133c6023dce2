"""Timing, memory and data for the benchmarks."""

import multiprocessing
import os
import re
import shutil
import subprocess
import sys
import time
from collections.abc import Callable, Sequence
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np
import torch

from mmseg_see.annotations import ReadOptions, Sample, survey
from mmseg_see.utils import hardware

DEVICE = hardware.choose_device()
OURS = ('-m', 'mmseg_see')


def seconds(work: Callable[[], object], repeats: int = 3, warm_up: bool = True) -> float:
    """The median of ``repeats``."""
    times = []
    for _ in range(repeats + warm_up):
        started = time.perf_counter()
        work()
        if DEVICE.type == 'cuda':
            torch.cuda.synchronize()
        times.append(time.perf_counter() - started)
    return float(np.median(times[warm_up:]))


def in_turns(works: list[Callable[[], object]], repeats: int) -> list[float]:
    """The median of each, taken in turns, so that a slow moment hits all alike."""
    rounds = [[seconds(work, 1, False) for work in works] for _ in range(repeats + 1)]
    return np.median(rounds[1:], axis=0).tolist()


def wall_time(program: Sequence[str], arguments: str, folder: Path) -> float:
    """Of a new Python process in ``folder``, which holds its embedding cache too."""
    words = [sys.executable, *program, *arguments.split()]
    env = os.environ | {'MMSEG_SEE_CACHE': str(folder / 'cache')}
    return seconds(
        lambda: subprocess.run(words, cwd=folder, env=env, check=True, capture_output=True),
        repeats=1,
        warm_up=False,
    )


def isolated(work: Callable[..., Any], *arguments: Any) -> tuple[Any, float]:
    """Run in a new process; return the result and the peak MiB that it added."""
    with ProcessPoolExecutor(1, multiprocessing.get_context('spawn')) as process:
        return process.submit(_with_peak, work, arguments).result()


def _with_peak(work: Callable[..., Any], arguments: tuple) -> tuple[Any, float]:
    before = _process_mib('VmRSS')
    result = work(*arguments)
    if DEVICE.type == 'cuda':
        return result, torch.cuda.max_memory_allocated() / 2**20
    return result, _process_mib('VmHWM') - before


def _process_mib(field: str) -> float:
    (kib,) = re.findall(rf'{field}:\s*(\d+)', Path('/proc/self/status').read_text())
    return int(kib) / 1024


def load(data: Path, kind: str, count: int | None) -> list[Sample]:
    reading = ReadOptions(pixels='masks' if kind == 'masks' else None)
    found = survey(data / 'images', [(data / kind, reading)], lambda s: s[-(count or 0) :])
    return found.require_sound().samples


def annotation_file(sample: Sample) -> Path:
    entry: Any = sample.entries[0][0]
    return Path(entry.source)


def lay_out(samples: list[Sample], folder: Path) -> Path:
    """Copy the images and annotations into subfolders named as their own are."""
    for sample in samples:
        for source in (sample.path, annotation_file(sample)):
            (folder / source.parent.name).mkdir(parents=True, exist_ok=True)
            shutil.copy(source, folder / source.parent.name)
    return folder


def true_masks(data: Path, count: int | None) -> dict[str, np.ndarray]:
    samples = load(data, 'masks', count)
    return {s.name: s.read_annotation().draw(s.size) == 1 for s in samples}


def row(*cells: object) -> None:
    texts = (f'{cell:.4g}' if isinstance(cell, float) else str(cell) for cell in cells)
    print(f'| {" | ".join(texts)} |', flush=True)


def table(*titles: str) -> None:
    row(*titles)
    row(*['---'] * len(titles))


def faster(work: str, baseline: float, ours: float, note: str = '') -> None:
    row(work, baseline, ours, f'{baseline / ours:.1f}x better', note)


def costs(work: str, baseline: float, ours: float, note: str = '') -> None:
    row(work, baseline, ours, f'{ours / baseline:.2f}x its time', note)
