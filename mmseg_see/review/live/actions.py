"""What the page may ask to be done to an image, and saving its outcome."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from ...annotations.record import NO_OBJECT
from ...annotations.reviewed import ACCEPTED, FINISHED, OPEN, SKIPPED, Reviewed, file_of
from ...annotations.work import Work
from ...outputs.results import mask_of
from ...segmentation import Segmentation
from ...utils.errors import InputError, require_choice
from ...utils.images import resize_labels
from .sheet import Sheet
from .shown import Shown
from .tools import Tools

DRAWING = ('mark', 'box', 'brush')
EDITS = (*DRAWING, 'delete', 'relabel', 'clear')
STATELESS = ('undo', 'redo', 'skip', 'reset')
KINDS = (*EDITS, 'accept', 'no object', 'reopen', *STATELESS)
MOST_POINTS, LARGEST_RADIUS = 20_000, 4000


@dataclass(frozen=True)
class Action:
    kind: str
    token: str = ''  # of the state that the user saw
    label: str | None = None  # a class, or None for the background
    path: Sequence[Sequence[float]] = ()  # x, y in pixels
    radius: float = 0.5
    selected: int | None = None
    is_new: bool = False  # start an object, however near another is

    def __post_init__(self) -> None:
        require_choice('The action', self.kind, KINDS)
        if len(self.path) > MOST_POINTS or not 0 < self.radius <= LARGEST_RADIUS:
            raise InputError(
                f'The limits are {MOST_POINTS} points and a radius of {LARGEST_RADIUS}.'
            )
        points = np.array(self.path, float)
        if self.kind in DRAWING and (points.shape[1:] != (2,) or not np.isfinite(points).all()):
            raise InputError('A path is a list of x and y.')

    @property
    def needs_state(self) -> bool:
        return self.kind not in STATELESS


def apply(action: Action, sheet: Sheet, shown: Shown | None) -> int | None:
    """Save the outcome, and return the index of the piece that it concerned."""
    album, index, sample = sheet.album, sheet.index, sheet.sample()
    if album.results.is_edited(sample.name):
        file = album.results.records[sample.name].edited_file or mask_of(sample.name)
        raise InputError(f'{file} was edited in another program. Delete it to work on it here.')
    source, image = str(file_of(album.folder, sample.name)), str(sample.path.absolute())
    state = sample.reviewed or Reviewed(source, sample.name, sample.size, image, sheet.digest)
    is_finished = album.status(index) in FINISHED
    if action.kind in ('undo', 'redo'):
        album.travel(index, action.kind == 'undo')
    elif action.kind == 'reset':
        album.save(index, None)
    elif action.kind == 'skip' and not is_finished:
        album.save(index, replace(state, status=SKIPPED))
    if shown is None or not action.needs_state or (is_finished and action.kind == 'accept'):
        return None
    if is_finished and action.kind != 'reopen':
        raise InputError('This image is finished. Reopen it (O) to change it.')

    tools, status = Tools(shown, action.selected, action.is_new), OPEN
    if action.kind in EDITS:
        _edit(action, tools, sample.classes)
    elif action.kind == 'no object':
        tools.clear()
        status = NO_OBJECT
    elif action.kind == 'accept':
        if not shown.found.objects:
            raise InputError(
                'There is no mask to accept. Click the object, or say "no object" (X).'
            )
        tools.finish()
        status = ACCEPTED
    work, piece = tools.result()
    changed = _change(sheet.first, shown.found, work) if status in FINISHED else None
    state = replace(state, work=work.to_json(), took_in=state.took_in or sheet.took_in)
    album.save(index, replace(state, status=status, changed=changed, image=image))
    return piece


def _edit(action: Action, tools: Tools, classes: tuple[str, ...]) -> None:
    label, kind = action.label, action.kind
    if label is not None or kind in ('box', 'relabel'):
        require_choice('The class', label, classes[1:])
    limit = np.array(tools.size[::-1]) - 1
    path = np.reshape(action.path, (-1, 2)).clip(0, limit).astype(int)
    if kind == 'delete':
        tools.delete()
    elif kind == 'clear':
        tools.clear()
    elif label is None and kind == 'mark':
        tools.mark_background(path)
    elif label is None:
        tools.erase(path, action.radius)
    elif kind == 'mark':
        tools.mark(label, path)
    elif kind == 'box':
        tools.box(label, path)
    elif kind == 'brush':
        tools.paint(label, path, action.radius)
    else:
        tools.relabel(label)


def _change(first: Segmentation | None, last: Segmentation, work: Work) -> float | None:
    """1 less the IoU of the finished mask with the one that the user was first shown."""
    if first is None:
        return None
    grid = min(first.size[0], 1024), min(first.size[1], 1024)
    before, after = (resize_labels(x.classes, grid) for x in (first, last))
    after = after * bool(work.pieces)
    either = (before > 0) | (after > 0)
    return float(np.mean(before[either] != after[either])) if either.any() else 0.0
