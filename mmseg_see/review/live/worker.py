"""A second process for the engine's long jobs. It gets only the CPU time that clicks leave."""

import contextlib
import os
import pickle
import queue
import signal
import subprocess
import sys
import threading
from typing import Any


class Worker:
    """Calls the methods of an ``Engine`` that is made from ``arguments`` in that process."""

    def __init__(self, arguments: tuple, is_idle: bool = True) -> None:
        # Not multiprocessing, which would run the caller's own script again.
        self._process = subprocess.Popen(
            [sys.executable, '-m', __name__],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env=os.environ | {'PYTHONPATH': os.pathsep.join(sys.path), 'TQDM_DISABLE': '1'},
            creationflags=getattr(subprocess, 'IDLE_PRIORITY_CLASS', 0) * is_idle,
        )
        self._send((is_idle, pickle.dumps(arguments)))

    def __call__(self, method: str, *arguments: Any) -> Any:
        assert self._process.stdout
        try:
            self._send((method, arguments))
            error, result = pickle.load(self._process.stdout)
        except (EOFError, OSError, ValueError, pickle.UnpicklingError) as cause:
            raise RuntimeError('its process has ended') from cause
        if error:
            raise RuntimeError(error)
        return result

    def _send(self, message: tuple) -> None:
        assert self._process.stdin
        pickle.dump(pickle.dumps(message), self._process.stdin)
        self._process.stdin.flush()

    def close(self) -> None:
        self._process.kill()


def _serve() -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the server ends it
    answers = os.fdopen(os.dup(1), 'wb')
    os.dup2(2, 1)  # so that nothing that is printed gets among the answers
    is_idle, arguments = pickle.loads(pickle.load(sys.stdin.buffer))
    if is_idle:
        _give_way()
    jobs: queue.SimpleQueue[bytes] = queue.SimpleQueue()
    threading.Thread(target=_listen, args=[jobs], daemon=True).start()
    import torch

    from ...cli.process import reuse_freed_memory
    from .engine import Engine

    reuse_freed_memory()
    torch.set_num_threads(max(1, torch.get_num_threads() - 1))
    engine = Engine(*pickle.loads(arguments))
    while True:
        method, given = pickle.loads(jobs.get())
        try:
            answer = None, getattr(engine, method)(*given)
        except Exception as error:
            answer = f'{type(error).__name__}: {error}', None  # type: ignore[assignment]
        pickle.dump(answer, answers)
        answers.flush()


def _listen(jobs: queue.SimpleQueue) -> None:
    """The pipe closes however the server ends, and then this process must not linger."""
    with contextlib.suppress(EOFError, OSError, pickle.UnpicklingError):
        while True:
            jobs.put(pickle.load(sys.stdin.buffer))
    os._exit(0)


def _give_way() -> None:
    if hasattr(os, 'nice'):
        os.nice(19)
    with contextlib.suppress(AttributeError, OSError):  # Linux alone has a lower class still
        os.sched_setscheduler(0, os.SCHED_IDLE, os.sched_param(0))


if __name__ == '__main__':
    _serve()
