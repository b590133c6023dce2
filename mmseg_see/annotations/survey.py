"""Pairs a folder of images with annotations, and checks every file."""

from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from ..utils.errors import InputError, abridge, raise_faults
from ..utils.files import PathLike
from ..utils.progress import map_ahead, progress
from . import reviewed
from .discovery import Entry, find_entries
from .formats.pixels import PixelFile
from .names import UNNAMED, number_classes, tidy_name
from .options import ReadOptions
from .pairing import ImageIndex
from .photos import Source, describe_skipped, find_photos, find_skipped, printable
from .record import ONE_CLASS, Supervision
from .samples import Readable, Sample
from .sources import doubts_about, labels_in, pair_entries, unusable_shapes


@dataclass
class Survey:
    """What was found. ``samples`` holds those that could be read."""

    samples: list[Sample] = field(default_factory=list)
    classes: tuple[str, ...] = ONE_CLASS  # by index, the background first
    roles: dict[str, str] = field(default_factory=dict)  # a name in the files -> its role
    object_labels: list[str] = field(default_factory=list)  # unnamed ones too
    unpaired: list[str] = field(default_factory=list)  # annotations without an image
    unusable: list[str] = field(default_factory=list)  # shapes that were left out
    skipped: list[Path] = field(default_factory=list)  # files among the images, not read
    faults: list[str] = field(default_factory=list)

    def require_sound(self) -> 'Survey':
        raise_faults(self.faults)
        return self

    def describe(self) -> str:
        kinds = Counter(sample.kind for sample in self.samples).most_common()
        counts = ', '.join(f'{count} {kind}' for kind, count in kinds)
        lines = [f'{len(self.samples)} images: {counts}']
        if self.roles:
            roles = (f'{name!r} -> {role}' for name, role in sorted(self.roles.items()))
            lines.append(f'Classes: {abridge(roles, 30)}')
        if len(self.classes) > 2:
            numbered = (f'{index} {name}' for index, name in enumerate(self.classes))
            lines.append(f'Indices: {abridge(numbered, 30)}')
        if count := sum(sample.reviewed is not None for sample in self.samples):
            lines.append(f'{count} as they were left in `mmseg-see review`')
        if resized := [sample.name for sample in self.samples if sample.resized]:
            lines.append(f"{len(resized)} resized to their image's size: {abridge(resized)}")
        if self.unpaired:
            lines.append(f'{len(self.unpaired)} without an image: {abridge(self.unpaired)}')
        if self.unusable:
            lines.append(f'{len(self.unusable)} shapes cannot be used: {abridge(self.unusable)}')
        if self.skipped:
            lines.append(describe_skipped(self.skipped))
        return printable('\n'.join(lines))


def survey(
    images: PathLike,
    sources: Sequence[Source] = (),
    choose: Callable[[list[Sample]], list[Sample]] = list,
    *,
    first_classes: Sequence[str] = (),
) -> Survey:
    """Pair and inspect.

    Args:
        images: A folder, searched with its subfolders, or one image.
        sources: Folders or files of annotations, each with how to read it.
        choose: Narrows or edits the paired samples before any of them is opened.
        first_classes: Names that keep their indices, the background first. Other classes
            follow them.
    """
    found = pair(images, sources, first_classes)
    samples, found.samples = choose(found.samples), []
    for result in progress(map_ahead(_inspect, samples), 'Checking files', len(samples)):
        if isinstance(result, Sample):
            found.samples.append(result)
        else:
            found.faults.append(result)
    if sources and not (found.faults or first_classes[1:] or _has_objects(found, sources)):
        found.faults.append(
            f'{abridge(location for location, _ in sources)}: no object is marked in any image. '
            f'The classes are {abridge(found.roles, 30) or "none"}; if one of them is the object, '
            'name it with --foreground.'
        )
    found.faults = list(map(printable, found.faults))
    return found


def pair(images: PathLike, sources: Sequence[Source], first_classes: Sequence[str] = ()) -> Survey:
    """The first half of ``survey``. It opens no image, so the samples are not inspected."""
    if any(options.merge_classes for _, options in sources):
        sources = [(location, replace(own, merge_classes=True)) for location, own in sources]
        first_classes = first_classes if len(first_classes) <= 2 else ONE_CLASS
    photos = find_photos(Path(images), sources)
    found = Survey(skipped=find_skipped(Path(images), sources))
    index, resolved = ImageIndex(photos), {path.resolve() for path in photos.values()}
    paired: dict[str, list[tuple[Readable, ReadOptions]]] = defaultdict(list)
    objects: list[str] = []
    added: list[str] = []  # the review's classes
    for location, options in sources:
        if reviewed.is_review(location):
            for image in reviewed.read_images(Path(location)):
                paired[image.name].append((image, options))
            names = reviewed.read_classes(Path(location))
            added = [UNNAMED] if options.merge_classes or names == [ONE_CLASS[1]] else names
            continue
        known_faults = len(found.faults)
        entries = find_entries(Path(location), options, resolved, index, found.faults)
        matched, unpaired = pair_entries(entries, index, Path(images), found.faults)
        if not matched and len(found.faults) == known_faults:
            raise InputError(_why_nothing_pairs(location, entries, list(photos.values())))
        for stem, entry in matched:
            paired[stem].append((entry, options))
        used, labels = [entry for _, entry in matched], labels_in(Path(location), entries, options)
        found.unpaired += [entry.source for entry in unpaired]
        found.unusable += unusable_shapes(used)
        found.faults += doubts_about(location, used, labels, options)
        found.roles |= {tidy_name(name): options.role_of(name) for name in labels if name}
        objects += _object_labels(labels, options)
        if options.pixels == 'labels' and not options.merge_classes and not first_classes:
            lists = (entry.class_list for entry in used if isinstance(entry, PixelFile))
            first_classes = next((own.names for own in lists if own), ())

    if set(objects) == {'0'} and len(first_classes) <= 2 and len(added) <= 1:
        objects = [UNNAMED]  # the number of YOLO's only class is no name
    found.classes, found.object_labels = number_classes(first_classes, objects + added), objects
    found.samples = [Sample(name, x, paired[name], found.classes) for name, x in photos.items()]
    return found


def _object_labels(labels: list[str], options: ReadOptions) -> list[str]:
    objects = [label for label in labels if options.role_of(label) == 'object']
    return [UNNAMED] if objects and options.merge_classes else objects


def _has_objects(found: Survey, sources: Sequence[Source]) -> bool:
    objects = found.object_labels
    if 'object' in found.roles.values() or (objects and found.unusable):
        return True
    # Masks need no names, and a test set of them may well be all empty.
    if objects and any(options.pixels in ('masks', 'labels') for _, options in sources):
        return True
    marked = [sample for sample in found.samples if sample.supervision is not Supervision.NONE]
    return any(sample.read_annotation().objects for sample in marked) or not found.samples


def _why_nothing_pairs(location: PathLike, entries: list[Entry], photos: list[Path]) -> str:
    seen = f'is named like {entries[0].source}' if entries else 'holds no annotations'
    examples = dict.fromkeys(path.name for path in (*photos[:2], photos[-1]))
    return printable(
        f'No annotation pairs with an image: {location} {seen}, and the images are '
        f'named like {abridge(examples)}. If annotations add a prefix or suffix to '
        "their image's name, state it with --prefix or --suffix."
    )


def _inspect(sample: Sample) -> Sample | str:
    try:
        return sample.inspected()
    except InputError as error:
        return str(error)
