"""Pairs a folder of images with annotations, and checks every file."""

from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from ..utils.errors import InputError, abridge, raise_faults
from ..utils.files import PathLike, index_by_stem, list_files, stem_of
from ..utils.images import IMAGE_SUFFIXES
from ..utils.progress import map_ahead, progress
from .discovery import Entry, find_entries, strip_affixes
from .drawing import Drawing
from .formats.pixels import PixelFile
from .options import ReadOptions, plain_name
from .pairing import ImageIndex
from .samples import Sample

Source = tuple[PathLike, ReadOptions]


@dataclass
class Survey:
    """What was found. ``samples`` holds those that could be read."""

    samples: list[Sample] = field(default_factory=list)
    classes: dict[str, str] = field(default_factory=dict)  # class name -> its role
    unpaired: list[str] = field(default_factory=list)  # annotations without an image
    faults: list[str] = field(default_factory=list)

    def require_sound(self) -> 'Survey':
        raise_faults(self.faults)
        return self

    def describe(self) -> str:
        kinds = Counter(sample.kind for sample in self.samples).most_common()
        counts = ', '.join(f'{count} {kind}' for kind, count in kinds)
        lines = [f'{len(self.samples)} images: {counts}']
        if self.classes:
            roles = (f'{name!r} -> {role}' for name, role in sorted(self.classes.items()))
            lines.append(f'Classes: {abridge(roles, 30)}')
        if resized := [sample.name for sample in self.samples if sample.resized]:
            lines.append(f"{len(resized)} resized to their image's size: {abridge(resized)}")
        if self.unpaired:
            lines.append(f'{len(self.unpaired)} without an image: {abridge(self.unpaired)}')
        return '\n'.join(lines)


def survey(
    images: PathLike,
    sources: Sequence[Source] = (),
    choose: Callable[[list[Sample]], list[Sample]] = list,
) -> Survey:
    """Pair and inspect.

    Args:
        images: A folder, searched with its subfolders, or one image.
        sources: Folders or files of annotations, each with how to read it.
        choose: Narrows or edits the paired samples before any of them is opened.
    """
    found = Survey()
    photos = find_photos(Path(images), sources)
    index, resolved = ImageIndex(photos), {path.resolve() for path in photos.values()}
    paired = defaultdict(list)
    for location, options in sources:
        known_faults = len(found.faults)
        entries = find_entries(Path(location), options, resolved, found.faults)
        matched = _match(entries, index, found)
        if not matched and len(found.faults) == known_faults:
            raise InputError(_why_nothing_pairs(location, entries, list(photos.values())))
        _note_classes(location, entries, options, found)
        for stem, entry in matched:
            paired[stem].append((entry, options))

    samples = choose([Sample(stem, path, paired[stem]) for stem, path in photos.items()])
    for result in progress(map_ahead(_inspect, samples), 'Checking files', len(samples)):
        if isinstance(result, Sample):
            found.samples.append(result)
        else:
            found.faults.append(result)
    return found


def find_photos(location: Path, sources: Sequence[Source] = ()) -> dict[str, Path]:
    if location.is_file():
        return index_by_stem(location.parent, [location])
    paths = list_files(location, IMAGE_SUFFIXES)
    root = location.resolve()
    for source, options in sources:
        folder = Path(source).resolve()
        if folder != root and folder.is_relative_to(root):
            inside = location / folder.relative_to(root)
            paths = [path for path in paths if not path.is_relative_to(inside)]
        elif folder == root and (options.prefix or options.suffix):
            stems = {path: stem_of(path.relative_to(location)) for path in paths}
            known = set(stems.values())
            paths = [p for p in paths if strip_affixes(stems[p], options) not in known]
    if not paths:
        raise InputError(f'{location}: holds no images ({" ".join(IMAGE_SUFFIXES)}).')
    return index_by_stem(location, paths)


def _match(entries: list[Entry], index: ImageIndex, found: Survey) -> list[tuple[str, Entry]]:
    taken: dict[tuple[str, type], Entry] = {}
    for entry in entries:
        try:
            stem = index.find(entry.stem, entry.image_names, entry.source)
        except InputError as error:
            found.faults.append(str(error))
            continue
        if stem is None:
            found.unpaired.append(entry.source)
        elif (first := taken.setdefault((stem, type(entry)), entry)) is not entry:
            found.faults.append(f'{first.source} and {entry.source} both annotate {stem}.')
    return [(stem, entry) for (stem, _), entry in taken.items()]


def _why_nothing_pairs(location: PathLike, entries: list[Entry], photos: list[Path]) -> str:
    seen = f'is named like {entries[0].source}' if entries else 'holds no annotations'
    examples = dict.fromkeys(path.name for path in (*photos[:2], photos[-1]))
    return (
        f'No annotation pairs with an image: {location} {seen}, and the images are '
        f'named like {abridge(examples)}. If annotations add a prefix or suffix to '
        "their image's name, state it with --prefix or --suffix."
    )


def _note_classes(
    location: PathLike, entries: list[Entry], options: ReadOptions, found: Survey
) -> None:
    drawings = [entry for entry in entries if not isinstance(entry, PixelFile)]
    roles = {s.label: options.role_of(s.label) for d in drawings for s in d.shapes}
    found.classes |= roles
    present = set(map(plain_name, roles))
    for name in (*options.foreground, *options.background):
        if roles and plain_name(name) not in present:
            found.faults.append(f'{location}: no class {name!r} among {abridge(roles, 30)}.')
    if options.pixels is None and any(_brushes_background(d, roles) for d in drawings):
        found.faults.append(
            f'{location}: background is painted with a brush, so brush regions may be '
            'scribbles or full masks. Say which: --pixels scribbles, or --pixels masks.'
        )


def _brushes_background(drawing: Drawing, roles: dict[str, str]) -> bool:
    return any(s.kind == 'brush' and roles[s.label] == 'background' for s in drawing.shapes)


def _inspect(sample: Sample) -> Sample | str:
    try:
        return sample.inspected()
    except InputError as error:
        return str(error)
