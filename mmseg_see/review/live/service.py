"""Runs a review: the server answers at once, while the models load and learn behind it."""

import logging
import secrets
import socket
import threading
from collections.abc import Callable
from concurrent.futures import Future
from typing import TYPE_CHECKING, Any

from waitress import wasyncore
from waitress.server import create_server

from ...outputs.results import RECORDS
from .album import Album
from .learner import Learner
from .server import build_app
from .session import Session
from .worker import Worker

if TYPE_CHECKING:
    from .engine import Engine

PAUSE = 0.3  # seconds between looks for something to learn
logger = logging.getLogger('mmseg_see')


class Service:
    """``words`` are the arguments that `label` and `fit` would need."""

    def __init__(
        self,
        album: Album,
        load: Callable[[], 'Engine'],
        words: str,
        listener: socket.socket,
        learns: bool = True,
    ) -> None:
        self.album, self._load, self._words, self._learns = album, load, words, learns
        self.session = Session(album, Future())
        self.learner: Learner | None = None
        self.address = f'http://127.0.0.1:{listener.getsockname()[1]}/'
        self._run, self._stop = secrets.token_hex(8), threading.Event()
        self._worker: Worker | None = None
        self._hiring = threading.Lock()
        logging.getLogger('waitress').setLevel(logging.ERROR)
        app = build_app(self.session, self._state)
        self._sockets: dict = {}
        self._server: Any = create_server(
            app, self._sockets, sockets=[listener], threads=8, max_request_body_size=2**21
        )
        self._serving = threading.Thread(target=self._server.run, daemon=True)
        self._learning = threading.Thread(target=self._behind, daemon=True)

    def __enter__(self) -> 'Service':
        self._serving.start()
        self._learning.start()
        return self

    def __exit__(self, *_: object) -> None:
        """Wait for every thread, since torch aborts the process if one is still inside it."""
        with self._hiring:
            self._stop.set()
            if self._worker:
                self._worker.close()
        self._server.task_dispatcher.shutdown(timeout=0)
        self.session.close()
        self._server.task_dispatcher.shutdown(timeout=60)
        self._server.trigger.pull_trigger(lambda: wasyncore.close_all(self._sockets))
        self._serving.join()
        self._learning.join()

    def wait(self) -> None:
        """Until Ctrl+C, or raise what kept the models from loading."""
        while not self._stop.wait(PAUSE):
            if self.session.engine.done():
                self.session.engine.result()

    def commands(self) -> dict[str, str]:
        propose = ' --propose' * bool(self.learner and self.learner.engine.method.teacher)
        return {
            'label': f'mmseg-see label {self._words}{propose}',
            'fit': f'mmseg-see fit {self._words}',
        }

    def _state(self) -> dict[str, Any]:
        progress = self.learner and self.learner.progress()
        return {'run': self._run, 'learner': progress, 'commands': self.commands()}

    def _behind(self) -> None:
        try:
            engine = self._load()
            engine.recall(self.album.results.folder.path / RECORDS, self.album.classes)
            with self.album.lock:
                self.learner = Learner(self.album, engine, self._call)
        except Exception as error:
            self.session.engine.set_exception(error)
            return
        self.session.engine.set_result(engine)
        try:
            while self._learns and not self._stop.is_set():
                if not self.learner.step():
                    self._stop.wait(PAUSE)
        except Exception as error:
            if not self._stop.is_set():  # clicks still work, and are still saved
                self.learner.activity, self.learner.fault = '', str(error)
                logger.warning(f'The quick teacher has stopped learning: {error}')

    def _call(self, method: str, *arguments: Any) -> Any:
        with self._hiring:
            if self._stop.is_set():
                raise RuntimeError('the review has stopped')
            if self._worker is None:
                engine = self.session.engine.result()
                self._worker = Worker((engine.settings, engine.device))
        return self._worker(method, *arguments)
