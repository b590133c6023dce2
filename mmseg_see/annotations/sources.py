"""One folder or export of annotations: which images it is for, and which classes it has."""

from collections.abc import Sequence
from pathlib import Path

from ..utils.errors import InputError, abridge
from ..utils.files import PathLike
from .class_lists import ClassList
from .discovery import Entry
from .drawing import Drawing
from .formats.pixels import PixelFile
from .names import UNNAMED, natural_order, plain_name
from .options import ReadOptions
from .pairing import ImageIndex, Match, split


def pair_entries(
    entries: Sequence[Entry], index: ImageIndex, images: Path, faults: list[str]
) -> tuple[list[tuple[str, Entry]], list[Entry]]:
    """The entries with their images' stems, and those that have no image."""
    matches: list[tuple[Match, Entry]] = []
    unpaired = []
    for entry in entries:
        try:
            if match := index.find(entry.stem, entry.image_names, entry.source):
                matches.append((match, entry))
            else:
                unpaired.append(entry)
        except InputError as error:
            faults.append(str(error))
    # If the images are the folder siteA of an export, siteB's entries are not theirs.
    folder = images.resolve() if images.is_dir() else images.resolve().parent
    own = split(f'{folder.as_posix()}/')[0][-1:]
    is_named = any((match.outer_folder,) == own for match, _ in matches)
    as_written = {match.stem for match, _ in matches if not match.is_renamed}
    taken: dict[tuple[str, type], Entry] = {}
    for match, entry in matches:
        is_foreign = is_named and match.outer_folder not in ('', *own)
        if is_foreign or (match.is_renamed and match.stem in as_written):
            unpaired.append(entry)
        elif (first := taken.setdefault((match.stem, type(entry)), entry)) is not entry:
            faults.append(f'{first.source} and {entry.source} both annotate {match.stem}.')
    return [(stem, entry) for (stem, _), entry in taken.items()], unpaired


def labels_in(location: Path, entries: Sequence[Entry], options: ReadOptions) -> list[str]:
    """Every class name: listed ones first, then in the tool's order, then sorted."""
    drawings = [entry for entry in entries if isinstance(entry, Drawing)]
    lists = [options.class_list] + [e.class_list for e in entries if isinstance(e, PixelFile)]
    listed = [name for own in dict.fromkeys(lists) if own for name in own.names[1:]]
    used = {shape.label for drawing in drawings for shape in drawing.shapes}
    if not all(lists[1:]):
        used.add(UNNAMED)
    order = [name for own in dict.fromkeys(tuple(d.class_order) for d in drawings) for name in own]
    if drawings and not order:
        order = list(ClassList.near(location if location.is_dir() else location.parent).names)
    places = {plain_name(name): place for place, name in reversed(list(enumerate(order)))}
    return listed + sorted(
        used, key=lambda name: (places.get(plain_name(name), len(order)), natural_order(name), name)
    )


def doubts_about(
    location: PathLike, entries: Sequence[Entry], labels: Sequence[str], options: ReadOptions
) -> list[str]:
    """What the user must settle before the paired entries can be read."""
    faults = []
    drawings = [entry for entry in entries if isinstance(entry, Drawing)]
    named = list(dict.fromkeys(filter(None, labels)))
    present = set(map(plain_name, named))
    for name in (*options.foreground, *options.background):
        if named and plain_name(name) not in present:
            faults.append(f'{location}: no class {name!r} among {abridge(named, 30)}.')
    brushed = {s.label for drawing in drawings for s in drawing.shapes if s.kind == 'brush'}
    if options.pixels is None and any(options.role_of(label) == 'background' for label in brushed):
        faults.append(
            f'{location}: background is painted with a brush, so brush regions may be '
            'scribbles or full masks. Say which: --pixels scribbles, or --pixels masks.'
        )
    empty = sum(drawing.is_empty for drawing in drawings)
    submitted = sum(drawing.is_submitted for drawing in drawings)
    if options.empty is None and 2 * empty > submitted:
        faults.append(
            f'{location}: {empty} of {submitted} images have no shapes. Tools write that both for '
            'an image with no object and for one that nobody annotated. Say which: '
            '--empty no-object, or --empty unlabelled.'
        )
    return faults


def unusable_shapes(entries: Sequence[Entry]) -> list[str]:
    drawings = [entry for entry in entries if isinstance(entry, Drawing)]
    return [f'{s.problem} in {d.source}' for d in drawings for s in d.shapes if s.problem]
