"""Scores saved predictions against masks."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from ..annotations import layout
from ..annotations.class_lists import ClassList
from ..annotations.photos import printable
from ..evaluation.class_scores import ClassScores
from ..evaluation.earlier import COLUMNS, require_replaceable
from ..evaluation.files import FileScorer
from ..evaluation.scores import KEYS, Scores
from ..outputs.folder import require_apart
from ..utils import images
from ..utils.errors import InputError, abridge, raise_faults
from ..utils.files import PathLike, index_by_stem, list_files, write_atomically
from ..utils.progress import map_ahead, progress
from ..utils.spreadsheet import write_csv


@dataclass(frozen=True)
class _Pair:
    row: str
    name: str
    prediction: Path
    mask: Path
    scorer: FileScorer


@dataclass(frozen=True)
class _Result:
    pair: _Pair
    scores: Scores
    by_class: ClassScores | None


def evaluate(
    predictions: PathLike | Sequence[PathLike],
    masks: PathLike,
    *,
    classes: Sequence[str] | PathLike = (),
    json_file: PathLike | None = None,
    csv_file: PathLike | None = None,
    curves_file: PathLike | None = None,
) -> dict[str, dict[str, float]]:
    """Return the measures by row; a row is one method on one test set.

    Of files that exist, only earlier results of this function are replaced.

    Args:
        predictions: A folder of grey maps or class maps named like the masks, or one
            folder per method.
        masks: A folder of masks, or of test sets. Each set then needs a subfolder of
            its name among the predictions.
        classes: The names that the masks' values stand for, or the path of a list of them.
            By default, a ``classes.txt`` in or just above either folder. With several,
            class maps are scored per class too.
        json_file: Gets the measures, nested by row only if there are several.
        csv_file: Gets each image's measures.
        curves_file: Gets precision-recall and F curves, as a PNG.
    """
    single = not isinstance(predictions, list | tuple)
    methods = [Path(p) for p in ([predictions] if single else predictions)]  # type: ignore[arg-type, union-attr]
    pairs = _pair_all(methods, Path(masks), ClassList.given(classes).from_background())
    inputs = [path for pair in pairs for path in (pair.prediction, pair.mask)]
    outputs = {'.json': json_file, '.csv': csv_file, '.png': curves_file}
    paths = {kind: require_apart(p, inputs, kind) for kind, p in outputs.items() if p}
    for path in paths.values():
        require_replaceable(path)

    results = list(progress(map_ahead(_score, pairs), 'Scoring', len(pairs)))
    raise_faults([result for result in results if isinstance(result, str)])
    scored = [result for result in results if isinstance(result, _Result)]
    by_row = {
        row: [result for result in scored if result.pair.row == row]
        for row in dict.fromkeys(pair.row for pair in pairs)
    }
    rows = {row: _summary(own) for row, own in by_row.items()}
    if json_file:
        content = rows if len(rows) > 1 else next(iter(rows.values()))
        write_atomically(paths['.json'], json.dumps(content, indent=2) + '\n')
    if csv_file:
        _write_each(paths['.csv'], scored)
    if curves_file:
        from ..evaluation.curves import draw_curves  # matplotlib is slow to import

        means = {row: Scores.mean([result.scores for result in own]) for row, own in by_row.items()}
        draw_curves(means, paths['.png'])
    return rows


def _pair_all(methods: list[Path], masks: Path, classes: ClassList) -> list[_Pair]:
    names = [method.resolve().name for method in methods]
    if len(set(names)) < len(names):
        names = [str(method) for method in methods]
    pairs = []
    sets = _test_sets(masks)
    for method, method_name in zip(methods, names, strict=True):
        for set_name, folder in sets.items():
            truths = _index(folder)
            parts = [method_name] if len(methods) > 1 or not set_name else []
            row = printable(' / '.join(filter(None, [*parts, set_name])))
            found = _index(method / set_name)
            if missing := [name for name in truths if name not in found]:
                raise InputError(
                    f'{method / set_name}: has no prediction for {len(missing)} of '
                    f'{len(truths)} masks: {abridge(truths[name].name for name in missing)}. '
                    f'It has {abridge(path.name for path in found.values()) or "no images"}.'
                )
            predicted = method / set_name, [found[name] for name in truths]
            scorer = FileScorer.for_files(predicted, (folder, list(truths.values())), classes)
            pairs += [_Pair(row, name, found[name], path, scorer) for name, path in truths.items()]
    return pairs


def _index(folder: Path) -> dict[str, Path]:
    return index_by_stem(folder, list_files(folder, images.IMAGE_SUFFIXES))


def _test_sets(folder: Path) -> dict[str, Path]:
    """Each set's folder of masks. A lone set has the name ''."""
    files = list_files(folder, images.IMAGE_SUFFIXES)
    if not files:
        raise InputError(f'{folder}: holds no masks.')
    if any(path.parent == folder for path in files):
        return {'': folder}
    if own := layout.find(folder, 'masks'):
        return {'': own}
    names = dict.fromkeys(path.relative_to(folder).parts[0] for path in files)
    return {name: layout.find(folder / name, 'masks') or folder / name for name in names}


def _score(pair: _Pair) -> _Result | str:
    try:
        return _Result(pair, *pair.scorer.score(pair.prediction, pair.mask))
    except InputError as error:
        return printable(str(error))


def _summary(results: Sequence[_Result]) -> dict[str, float]:
    summary = Scores.mean([result.scores for result in results]).summary()
    by_class = [result.by_class for result in results if result.by_class]
    return summary | (ClassScores.total(by_class).summary() if by_class else {})


def _write_each(path: Path, results: Sequence[_Result]) -> None:
    """A cell stays empty where its measure does not apply to the image."""
    summaries = [_summary([result]) for result in results]
    keys = dict.fromkeys(key for summary in summaries for key in summary)
    left_out = ('images', 'emptyMasks', 'found/', 'objects/')
    columns = [*KEYS, *(key for key in keys if key not in KEYS and not key.startswith(left_out))]
    lines = (
        [result.pair.row, printable(result.pair.name), *(summary.get(key, '') for key in columns)]
        for result, summary in zip(results, summaries, strict=True)
    )
    write_csv(path, [*COLUMNS, *columns], lines)
