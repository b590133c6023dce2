"""Progress bars, and reading ahead while the model computes."""

import os
import sys
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TypeVar

from tqdm import tqdm

T = TypeVar('T')
R = TypeVar('R')


def progress(items: Iterable[T], title: str, total: int, unit: str = 'image') -> Iterable[T]:
    """Show count and time left; sparingly when the output goes to a log."""
    return tqdm(
        items,
        desc=title,
        total=total,
        unit=unit,
        delay=1,
        smoothing=0.05,
        mininterval=0.2 if sys.stderr.isatty() else 30,
        maxinterval=60,
        disable=os.environ.get('RANK', '0') != '0',
    )


def map_ahead(work: Callable[[T], R], items: Iterable[T], ahead: int = 4) -> Iterator[R]:
    """``map`` in threads, in order, holding at most ``ahead`` results in memory."""
    with ThreadPoolExecutor(min(ahead, os.cpu_count() or 1)) as threads:
        pending: deque[Future[R]] = deque()
        for item in items:
            pending.append(threads.submit(work, item))
            if len(pending) > ahead:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()


def chunks(items: Sequence[T], size: int) -> list[Sequence[T]]:
    return [items[start : start + size] for start in range(0, len(items), size)]
