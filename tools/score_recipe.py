"""Fit a model on DATA/train, predict DATA/test, and print the times and all the measures."""

import argparse
import csv
import json
import logging
import re
import time
from collections import defaultdict
from pathlib import Path
from statistics import mean
from tempfile import TemporaryDirectory
from typing import Any

from mmseg_see import apis
from mmseg_see.annotations.class_lists import ClassList
from mmseg_see.evaluation.class_scores import ClassScores
from mmseg_see.evaluation.files import FileScorer
from mmseg_see.evaluation.tables import format_table
from mmseg_see.utils.errors import InputError
from mmseg_see.utils.files import index_by_stem, list_files
from mmseg_see.utils.images import IMAGE_SUFFIXES
from mmseg_see.utils.masks import read_grey

SLICE = re.compile(r'(.+)_slice_\d+')


def parse() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add('data', type=Path, help='holds train/{images,KIND} and test/{images,masks}')
    add('kind', help='the folder of annotations: points, scribbles, boxes or masks')
    add('--recipe', help="for fit; by default fit's own")
    add('--epochs', type=int)
    add('--out', type=Path, help='keeps the model; by default work_dirs/<data>_<kind>_<recipe>')
    add('--model', type=Path, help='score this model instead of fitting one')
    add('--empty', type=Path, help='a folder of images without objects, for false alarms')
    add('--device')
    return parser.parse_args()


def main(args: argparse.Namespace) -> None:
    name = f'{args.data.resolve().name}_{args.kind}_{args.recipe or "default"}'
    out, figures = args.out or Path('work_dirs', name), {}
    if not (model := args.model):
        if (out / 'model/runs').exists():
            print(f'{out} holds an earlier run, so the time is not that of a whole fit.')
        train, started = args.data / 'train', time.perf_counter()
        given: dict[str, Any] = {'recipe': args.recipe} if args.recipe else {}
        given |= {'epochs': args.epochs, 'device': args.device}
        given['reading'] = apis.ReadOptions(pixels='masks') if args.kind == 'masks' else None
        model = apis.fit(train / 'images', train / args.kind, out / 'model', **given)
        figures['fit, seconds'] = time.perf_counter() - started

    predict, predicted, masks = apis.predict, out / 'test', args.data / 'test/masks'
    started = time.perf_counter()
    predict(model, args.data / 'test/images', predicted, device=args.device)
    figures['predict, seconds'] = time.perf_counter() - started
    rows = apis.evaluate(predicted / 'probabilities', masks)
    has_classes = (predicted / 'classes').is_dir()
    decided, each = predicted / ('classes' if has_classes else 'masks'), out / 'each_image.csv'
    rows |= apis.evaluate(decided, masks, csv_file=each)
    lines = csv.DictReader(each.read_text(encoding='utf-8-sig').splitlines())
    if shares := [float(line['found']) for line in lines if line.get('found')]:
        figures['images with an object found'] = mean(int(share > 0) for share in shares)
    if has_classes:
        ious = [value for key, value in rows['classes'].items() if key.startswith('IoU/')]
        figures['mean IoU without the background'] = mean(ious[1:])
        figures |= dice_per_patient(predicted / 'classes', masks)
    if args.empty:
        figures[f'false alarms in {args.empty}'] = false_alarms(model, args.empty, args.device)

    print(format_table(rows), end='\n\n')
    for title, value in figures.items():
        print(f'{title}: {value:.4f}')
    print(json.dumps(rows | figures))


def dice_per_patient(predicted: Path, masks: Path) -> dict[str, float]:
    """Dice over all slices of a scan, averaged over scans. Nothing, if files are not slices."""
    truths = index_by_stem(masks, list_files(masks, IMAGE_SUFFIXES))
    scans = {name: match[1] for name in truths if (match := SLICE.fullmatch(name))}
    if len(scans) < len(truths):
        return {}
    files = {name: predicted / f'{name}.png' for name in truths}
    scorer = FileScorer.for_files(
        (predicted, list(files.values())), (masks, list(truths.values())), ClassList.given(())
    )
    by_scan = defaultdict(list)
    for name, scan in scans.items():
        if by_class := scorer.score(files[name], truths[name])[1]:
            by_scan[scan].append(by_class)
    rows = [ClassScores.total(slices).summary() for slices in by_scan.values()]
    dice = {}
    for name in scorer.of_masks.names[1:]:
        if values := [row[f'Dice/{name}'] for row in rows if f'Dice/{name}' in row]:
            dice[f'Dice per patient, {name}'] = mean(values)
    return dice and dice | {'Dice per patient, mean': mean(dice.values())}


def false_alarms(model: Path, images: Path, device: str | None) -> float:
    with TemporaryDirectory() as out:
        apis.predict(model, images, out, device=device)
        return mean(int(read_grey(path).any()) for path in Path(out, 'masks').rglob('*.png'))


if __name__ == '__main__':
    logging.getLogger('mmseg_see').addHandler(logging.StreamHandler())
    logging.getLogger('mmseg_see').setLevel(logging.INFO)
    try:
        main(parse())
    except InputError as error:
        raise SystemExit(f'error: {error}') from None
