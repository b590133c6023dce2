"""What the page is sent of one image."""

from typing import Any

from ..shapes import shapes_of
from .sheet import Sheet
from .shown import Shown


def view_of(sheet: Sheet, shown: Shown, piece: int | None = None) -> dict[str, Any]:
    """``piece`` indexes the work's pieces; the object that it gave gets selected."""
    album, index, pieces = sheet.album, sheet.index, shown.pieces()
    view = shapes_of(shown.found, shown.work, shown.doubt)
    # Marks that gave no mask are listed too, so that they can be deleted.
    view['objects'] += [
        {'label': x.label, 'area': 0, 'outline': []} for x in pieces[len(view['objects']) :]
    ]
    for item, own in zip(view['objects'], pieces, strict=True):
        is_proposed = own.mask is not None and not own.is_marked
        item['origin'] = 'drawn' if own.is_drawn else 'proposed' if is_proposed else 'marked'
    return view | {
        'item': album.item(index) | (vars(shown.row) if shown.row else {'trust': None}),
        'token': shown.token,
        'revision': shown.revision,
        'is_draft': shown.is_draft,
        'selected': shown.owners[piece]
        if piece is not None and piece < len(shown.owners)
        else None,
        **album.can_travel(index),
    }
