"""Scores saved predictions against masks."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from ..annotations import layout
from ..evaluation.scores import KEYS, Scores
from ..utils import images
from ..utils.errors import InputError, abridge, raise_faults
from ..utils.files import PathLike, index_by_stem, list_files, write_atomically
from ..utils.masks import read_grey, read_mask
from ..utils.outputs import require_apart
from ..utils.progress import map_ahead, progress
from ..utils.spreadsheet import write_csv


@dataclass(frozen=True)
class _Pair:
    row: str
    name: str
    prediction: Path
    mask: Path


def evaluate(
    predictions: PathLike | Sequence[PathLike],
    masks: PathLike,
    *,
    json_file: PathLike | None = None,
    csv_file: PathLike | None = None,
    curves_file: PathLike | None = None,
) -> dict[str, dict[str, float]]:
    """Return the measures by row; a row is one method on one test set.

    Args:
        predictions: A folder of grey maps named like the masks, or one per method.
        masks: A folder of masks, or of test sets. Each set then needs a subfolder of
            its name among the predictions.
        json_file: Gets the measures, nested by row only if there are several.
        csv_file: Gets each image's measures.
        curves_file: Gets precision-recall and F curves, as a PNG.
    """
    single = not isinstance(predictions, list | tuple)
    methods = [Path(p) for p in ([predictions] if single else predictions)]  # type: ignore[arg-type, union-attr]
    pairs = _pair_all(methods, Path(masks))
    inputs = [path for pair in pairs for path in (pair.prediction, pair.mask)]
    outputs = {'.json': json_file, '.csv': csv_file, '.png': curves_file}
    paths = {kind: require_apart(p, inputs, kind) for kind, p in outputs.items() if p}

    results = list(progress(map_ahead(_score, pairs), 'Scoring', len(pairs)))
    raise_faults([result for result in results if isinstance(result, str)])
    scored = [(p, s) for p, s in zip(pairs, results, strict=True) if isinstance(s, Scores)]
    means = {
        row: Scores.mean([scores for pair, scores in scored if pair.row == row])
        for row in dict.fromkeys(pair.row for pair in pairs)
    }
    rows = {row: scores.summary() for row, scores in means.items()}
    if json_file:
        content = rows if len(rows) > 1 else next(iter(rows.values()))
        write_atomically(paths['.json'], json.dumps(content, indent=2) + '\n')
    if csv_file:
        lines = ([pair.row, pair.name, *scores.summary().values()] for pair, scores in scored)
        write_csv(paths['.csv'], ['row', 'image', *KEYS], lines)
    if curves_file:
        from ..evaluation.curves import draw_curves  # matplotlib is slow to import

        draw_curves(means, paths['.png'])
    return rows


def _pair_all(methods: list[Path], masks: Path) -> list[_Pair]:
    names = [method.resolve().name for method in methods]
    if len(set(names)) < len(names):
        names = [str(method) for method in methods]
    pairs = []
    sets = _test_sets(masks)
    for method, method_name in zip(methods, names, strict=True):
        for set_name, truths in sets.items():
            parts = [method_name] if len(methods) > 1 or not set_name else []
            row = ' / '.join(filter(None, [*parts, set_name]))
            found = _index(method / set_name)
            if missing := [name for name in truths if name not in found]:
                raise InputError(
                    f'{method / set_name}: has no prediction for {len(missing)} of '
                    f'{len(truths)} masks: {abridge(truths[name].name for name in missing)}. '
                    f'It has {abridge(path.name for path in found.values()) or "no images"}.'
                )
            pairs += [_Pair(row, name, found[name], path) for name, path in truths.items()]
    return pairs


def _index(folder: Path) -> dict[str, Path]:
    return index_by_stem(folder, list_files(folder, images.IMAGE_SUFFIXES))


def _test_sets(folder: Path) -> dict[str, dict[str, Path]]:
    """Masks by name, by set. A lone set has the name ''."""
    files = list_files(folder, images.IMAGE_SUFFIXES)
    if not files:
        raise InputError(f'{folder}: holds no masks.')
    if any(path.parent == folder for path in files):
        return {'': _index(folder)}
    if own := layout.find(folder, 'masks'):
        return {'': _index(own)}
    names = dict.fromkeys(path.relative_to(folder).parts[0] for path in files)
    return {name: _index(layout.find(folder / name, 'masks') or folder / name) for name in names}


def _score(pair: _Pair) -> Scores | str:
    try:
        mask, prediction = (read_mask(pair.mask), read_grey(pair.prediction))
    except InputError as error:
        return str(error)
    if prediction.max() == 1:  # a 0/1 mask, as MMSeg saves one
        prediction = prediction * 255
    if prediction.shape != mask.shape:
        prediction = images.resize(prediction, images.size_of(mask))
    return Scores.of(prediction, mask)
