"""The measures against PySODMetrics, and `evaluate` around them."""

import csv
import json
import subprocess
import sys

import cv2
import numpy as np
import pytest
from helpers import rectangle, save
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.ndimage import binary_erosion, find_objects, label

from mmseg_see import apis
from mmseg_see.cli import main
from mmseg_see.evaluation.found import FoundObjects
from mmseg_see.evaluation.measures import boundary_iou
from mmseg_see.evaluation.metric import ForegroundMetric
from mmseg_see.evaluation.scores import KEYS, Scores
from mmseg_see.evaluation.tables import format_table
from mmseg_see.utils.errors import InputError


def reference(pairs):
    sod = pytest.importorskip('py_sod_metrics')
    both = {'with_dynamic': True, 'with_adaptive': True}
    handlers = {
        'f': sod.FmeasureHandler(beta=0.3, **both),
        'dice': sod.DICEHandler(**both),
        'iou': sod.IOUHandler(**both),
    }
    meters = [sod.MAE(), sod.Smeasure(), sod.Emeasure(), sod.WeightedFmeasure()]
    meters.append(sod.FmeasureV2(handlers))
    for prediction, mask in pairs:
        for meter in meters:
            meter.step(prediction, mask.astype(np.uint8) * 255)
    r = {key: value for meter in meters for key, value in meter.get_results().items()}
    f, e = r['f']['dynamic'], r['em']['curve']
    values = [r['mae'], r['sm'], r['f']['adaptive'], f.mean(), f.max(), r['wfm']]
    values += [r['em']['adp'], e.mean(), e.max()]
    values += [r['dice']['dynamic'].mean(), r['iou']['dynamic'].mean()]
    return dict(zip(KEYS[:-1], values, strict=True))  # it has no Boundary IoU


@st.composite
def pairs(draw):
    rng = np.random.default_rng(draw(st.integers(0, 2**32)))
    size = draw(st.tuples(st.integers(2, 70), st.integers(2, 70)))
    field = cv2.resize(rng.random((4, 4)), size[::-1], interpolation=cv2.INTER_CUBIC)
    mask = {
        'blob': field > 0.6,
        'empty': np.zeros(size, bool),
        'full': np.ones(size, bool),
        'pixel': field == field.max(),
        'noise': rng.random(size) > 0.5,
    }[draw(st.sampled_from(['blob', 'blob', 'empty', 'full', 'pixel', 'noise']))]
    prediction = {
        'noisy': (field + rng.normal(0, 0.2, size)).clip(0, 1) * 255,
        'faint': 40 + field.clip(0, 1) * 60,
        'exact': mask * 255,
        'inverse': ~mask * 255,
        'zero': np.zeros(size),
        'one': np.full(size, 255),
    }[draw(st.sampled_from(['noisy', 'noisy', 'faint', 'exact', 'inverse', 'zero', 'one']))]
    return prediction.astype(np.uint8), mask


@pytest.mark.filterwarnings('ignore::RuntimeWarning')
@settings(max_examples=300)
@given(st.lists(pairs(), min_size=1, max_size=3))
def test_equals_pysodmetrics(batch):
    ours = Scores.mean([Scores.of(*pair) for pair in batch]).summary()
    assert np.isfinite(list(ours.values())).all()
    with_objects = [pair for pair in batch if pair[1].any()]
    for key, value in reference(with_objects or batch).items():
        if not with_objects and key.endswith(('F', 'Dice', 'IoU')):
            assert key not in ours
            continue
        # PySODMetrics gives NaN for S when the centroid is in the last row or column.
        assert np.isnan(value) or ours[key] == pytest.approx(value, abs=1e-4), key


@given(pairs())
def test_boundary_iou_equals_the_papers_erosion(pair):
    def band(mask):
        steps = max(1, round(0.02 * np.hypot(*mask.shape)))
        return mask & ~binary_erosion(mask, np.ones((3, 3)), steps)

    first, second = (np.kron(mask, np.ones((3, 3), bool)) for mask in (pair[0] > 127, pair[1]))
    both, either = (band(first) & band(second)).sum(), (band(first) | band(second)).sum()
    assert boundary_iou(first, second) == (both / either if either else 1)


def test_what_is_predicted_on_ignored_pixels_does_not_count():
    mask, ignored = rectangle(), rectangle(rows=(10, 50), columns=(15, 65)) & ~rectangle()
    clean, spilled = (
        Scores.of(area * np.uint8(255), mask, ignored).summary() for area in (mask, mask | ignored)
    )
    assert clean == spilled and clean['BIoU'] == 1
    inverse = Scores.of(~mask * np.uint8(255), mask, ignored).summary()
    assert inverse['MAE'] == 1
    assert np.isfinite(
        list(Scores.of(mask * np.uint8(9), mask, mask | True).summary().values())
    ).all()


def test_masks_without_an_object_are_reported_apart(tmp_path):
    nothing = np.zeros((60, 80), bool)
    for name, mask, found in zip('abcd', [rectangle(), *[nothing] * 3], [1, 1, 0, 0], strict=True):
        save(tmp_path / f'masks/{name}.png', mask)
        save(tmp_path / f'found/{name}.png', rectangle() if found else nothing)
    rows = apis.evaluate(tmp_path / 'found', tmp_path / 'masks')
    assert (rows['found']['falseAlarms'], rows['found']['maxF']) == (1 / 3, 1)
    assert '3 of 4 masks have no object, and are left out' in format_table(rows)


def test_a_set_without_objects_adds_only_false_alarms_to_the_metric():
    mask, nothing = rectangle(), np.zeros((60, 80), bool)
    sets = {'some': mask, 'none': nothing}
    results = [(name, Scores.of(mask * np.uint8(255), own), '', b'') for name, own in sets.items()]
    metrics = ForegroundMetric().compute_metrics(results)
    assert (metrics['MAE'], metrics['found'], metrics['falseAlarms']) == (0, 1, 1)
    assert 'none/meanIoU' not in metrics and metrics['none/MAE'] > 0


@given(pairs())
def test_objects_found_equal_a_count_one_by_one(pair):
    predicted, mask = pair[0] > 127, pair[1]
    numbers, expected = label(mask, np.ones((3, 3)))[0], []
    for number, box in enumerate(find_objects(numbers), start=1):
        if (length := max(side.stop - side.start for side in box)) >= 8:
            near = tuple(slice(max(0, s.start - length // 2), s.stop + length // 2) for s in box)
            spilled = predicted[near][~mask[near]]
            is_covered = predicted[numbers == number].mean() >= 0.5
            expected.append((length, is_covered and spilled.sum() <= len(spilled) / 2))
    assert sorted(FoundObjects.of(predicted, mask).objects) == sorted(expected)


def test_objects_are_found_by_size_and_not_by_a_flood():
    mask = rectangle() | rectangle(rows=(2, 6), columns=(2, 12))
    row = Scores.of(rectangle() * np.uint8(255), mask).summary()
    assert (row['found'], row['found/8-15'], row['found/32-63']) == (0.5, 0, 1)
    assert '| 8-15 pixels long  | 0.0000 | 1 ' in format_table({'a': row})
    assert Scores.of(np.full(mask.shape, 255, np.uint8), mask).summary()['found'] == 0


def test_reproduces_pranet_on_clinicdb(real_data):
    folder = real_data / 'clinicdb'
    (row,) = apis.evaluate(folder / 'pranet-predictions', folder / 'test/masks').values()
    expected = [93, 9362, 8850, 9030, 9126, 8963, 9575, 9626, 9790, 8990, 8491]
    assert [round(row[key] * 10_000) for key in KEYS[:-1]] == expected


@pytest.fixture
def folders(tmp_path):
    mask = rectangle().astype(np.uint8) * 255
    for name in ('A', 'B'):
        save(tmp_path / f'sets/{name}/GT/=x.png', mask)
        save(tmp_path / f'sets/{name}/Imgs/=x.jpg', mask)
        save(tmp_path / f'good/{name}/=x.png', mask)
        save(tmp_path / f'bad_1/{name}/=x.png', 255 - mask)
    return tmp_path


def test_methods_and_sets_give_one_row_each(folders, capsys):
    outputs = {'json': 'a.json', 'csv': 'a.csv', 'curves': 'a.png'}
    flags = [x for k, v in outputs.items() for x in (f'--{k}', str(folders / v))]
    inputs = [str(folders / name) for name in ('good', 'bad_1', 'sets')]
    assert main(['evaluate', *inputs, '--table', 'latex', *flags]) == 0
    rows = json.loads((folders / 'a.json').read_text())
    assert {name: row['MAE'] for name, row in rows.items()} == {
        'good / A': 0,
        'good / B': 0,
        'bad_1 / A': 1,
        'bad_1 / B': 1,
    }
    assert r'bad\_1 / A' in capsys.readouterr().out
    lines = (folders / 'a.csv').read_text(encoding='utf-8-sig').splitlines()
    assert [row['image'] for row in csv.DictReader(lines)] == ["'=x"] * 4
    assert cv2.imread(str(folders / 'a.png')).std() > 0


def test_one_row_is_written_flat(folders):
    apis.evaluate(folders / 'good/A', folders / 'sets/A/GT', json_file=folders / 'a.json')
    assert list(json.loads((folders / 'a.json').read_text()))[: len(KEYS)] == list(KEYS)


@pytest.mark.parametrize('file', ['json_file.json', 'csv_file.csv', 'curves_file.png'])
def test_only_an_earlier_result_is_replaced(file, folders):
    def evaluate(method):
        apis.evaluate(folders / method, folders / 'sets', **{path.stem: path})
        return path.read_bytes()

    path = folders / file
    assert evaluate('good') != evaluate('bad_1')
    photo = (folders / 'good/A/=x.png').read_bytes()
    for content in (b'{"shapes": []}', b'[1]', b'row,image,MAE,S,adpE,my notes\n', photo):
        path.write_bytes(content)
        with pytest.raises(InputError, match=f'{file}: exists, and is not an earlier result'):
            evaluate('good')
        assert path.read_bytes() == content


def test_missing_prediction_is_an_error(folders):
    save(folders / 'sets/A/GT/other.png', rectangle())
    with pytest.raises(InputError, match=r'no prediction for 1 of 2 masks: other\.png'):
        apis.evaluate(folders / 'good', folders / 'sets')


def test_an_input_is_not_overwritten(folders):
    with pytest.raises(InputError, match='is an input'):
        apis.evaluate(folders / 'good', folders / 'sets', curves_file=folders / 'good/A/=x.png')


def test_names_stay_text_in_tables():
    rows = {r'\input{x}|<b>%': dict.fromkeys(KEYS, 0.5)}
    assert r'\textbackslash{}input\{x\}\textbar{}' in format_table(rows, 'latex')
    assert r'\\input{x}\|\<b\>%' in format_table(rows)


def test_evaluate_does_not_import_torch(folders):
    script = (
        'import sys; from mmseg_see.cli import main; assert main(sys.argv[1:]) == 0; '
        'assert not {"torch", "mmseg", "mmengine"} & set(sys.modules)'
    )
    arguments = ['evaluate', folders / 'good', folders / 'sets']
    subprocess.run([sys.executable, '-c', script, *arguments], check=True)
