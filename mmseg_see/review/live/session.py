"""A review in progress: opens images, applies actions, and prepares the next images."""

import contextlib
import threading
from collections import OrderedDict
from collections.abc import Callable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TYPE_CHECKING, Any

from ...utils.errors import InputError
from .actions import Action, apply
from .album import Album
from .sheet import Sheet
from .views import view_of

if TYPE_CHECKING:
    from .engine import Engine

MOST_SHEETS, MOST_PIXELS = 8, 200_000_000


class Stale(Exception):
    """The action was meant for a state that another tab has changed since."""


class Session:
    def __init__(self, album: Album, engine: 'Future[Engine]') -> None:
        self.album, self.engine = album, engine
        self._sheets: OrderedDict[int, Sheet] = OrderedDict()
        self._lock, self._ahead = threading.Lock(), ThreadPoolExecutor(1)
        self._wanted: Sequence[int] = ()

    def sheet(self, index: int) -> Sheet:
        if (sheet := self._sheets.get(index)) is None:
            try:
                sheet = Sheet(self.album, index, self.engine.result)
            except (InputError, OSError) as error:
                self.album.rate(index, str(error))
                raise
        with self._lock:
            sheet = self._sheets.setdefault(index, sheet)
            self._sheets.move_to_end(index)
            while len(self._sheets) > 2 and (
                len(self._sheets) > MOST_SHEETS
                or sum(x.pixels.size // 3 for x in self._sheets.values()) > MOST_PIXELS
            ):
                self._sheets.popitem(last=False)
        return sheet

    def open(self, index: int, ahead: Sequence[int] = ()) -> dict[str, Any]:
        """The user arrives at an image, and will probably go on to those ``ahead``."""
        sheet = self._with_newest_teacher(index)
        view = view_of(sheet, sheet.show())
        self._wanted = (index, *ahead)
        self._in_advance(index, lambda: sheet.sitting().warm_up())
        for other in ahead:
            self._in_advance(other, lambda i=other: self._prepare(i))  # type: ignore[misc]
        return view

    def look(self, index: int) -> dict[str, Any]:
        """As it is now, with every closer look that it needs."""
        sheet = self.sheet(index)
        return view_of(sheet, sheet.show(in_a_hurry=False))

    def act(self, index: int, action: Action) -> dict[str, Any]:
        sheet = self.sheet(index)
        with sheet.lock:
            shown = sheet.seen(action.token)
            if shown is None and action.needs_state:
                raise Stale
            piece = apply(action, sheet, shown)
            shown = sheet.show()
            self.album.rate(index, shown.row if index in self.album.annotated else None)
            return view_of(sheet, shown, piece)

    def close(self) -> None:
        self._wanted = ()
        with self._lock:
            for sheet in self._sheets.values():
                sheet.is_closed = True
        self._ahead.shutdown(cancel_futures=True)

    def _with_newest_teacher(self, index: int) -> Sheet:
        sheet = self.sheet(index)
        if self.engine.done():
            sheet.catch_up(self.engine.result())
        return sheet

    def _prepare(self, index: int) -> None:
        sheet = self._with_newest_teacher(index)
        sheet.overview()
        sheet.show(in_a_hurry=False)
        sheet.sitting()

    def _in_advance(self, index: int, work: Callable[[], object]) -> None:
        def run() -> None:
            with contextlib.suppress(InputError, OSError):  # it is told when the image is opened
                if index in self._wanted:
                    work()

        self._ahead.submit(run)
