"""The annotation tools' exports."""

import json
import zipfile

import exports
import numpy as np
import pytest
from exports import AWAY, BOX, BRUSH, CLICK, PAINT, POLYGON, STROKE, WRITERS
from helpers import labelme, photo, rectangle, save, write_json
from hypothesis import given, settings
from hypothesis import strategies as st

from mmseg_see.annotations import BACKGROUND, ReadOptions, discovery, survey
from mmseg_see.annotations.formats import coco
from mmseg_see.annotations.formats.runs import count_runs, region_of_columns
from mmseg_see.utils.errors import InputError

SIZE = (60, 80)
LOW_STROKE = 'crab', 'stroke', [[25, 50], [40, 55], [55, 53]]
TEXT_WRITERS = [writer for writer in WRITERS if writer is not exports.to_cvat_zip]


def read(tmp_path, location, **options):
    if not (tmp_path / 'images').exists():
        save(tmp_path / 'images/a.png', photo())
    found = survey(tmp_path / 'images', [(location, ReadOptions(**options))])
    (sample,) = found.require_sound().samples
    return sample


def supported(writer):
    return [s for s in (CLICK, AWAY, STROKE, BOX, POLYGON, BRUSH) if s[1] in WRITERS[writer]]


@pytest.mark.parametrize(
    ('shapes', 'kind'),
    [
        ([CLICK, AWAY], 'points'),
        ([STROKE], 'scribbles'),
        ([BOX], 'boxes'),
        ([POLYGON], 'mask'),
        ([BRUSH], 'mask'),
        ([POLYGON, BOX], 'boxes+outlines'),
        ([CLICK, AWAY, LOW_STROKE, BOX, BRUSH], 'points+scribbles+boxes+outlines'),
    ],
)
def test_every_format_gives_the_same_annotation(tmp_path, shapes, kind):
    writers = [w for w, kinds in WRITERS.items() if kinds >= {s[1] for s in shapes}]
    samples = [read(tmp_path, write(tmp_path / write.__name__, shapes)) for write in writers]
    assert {sample.kind for sample in samples} == {kind}
    assert len({sample.key for sample in samples}) == 1


def test_the_values_are_right(tmp_path):
    def drawn(*shapes):
        return (
            read(tmp_path, exports.to_labelme(tmp_path / 'x', shapes)).read_annotation().draw(SIZE)
        )

    assert np.argwhere(drawn(CLICK, AWAY) == 1).tolist() == [[20, 30]]
    assert np.argwhere(drawn(CLICK, AWAY) == BACKGROUND).tolist() == [[50, 5]]
    assert np.array_equal(drawn(BOX) == BACKGROUND, ~rectangle())
    assert np.array_equal(drawn(BRUSH), PAINT)
    assert drawn(POLYGON).sum() == pytest.approx(564, rel=0.02)
    assert drawn(STROKE)[30, 40] == 1


@pytest.mark.parametrize('writer', TEXT_WRITERS)
@pytest.mark.parametrize(
    'resave',
    [
        lambda text: text.encode('utf-8-sig'),
        lambda text: text.replace('\n', '\r\n').encode(),
        lambda text: (text + '\n \n\n').encode(),
        lambda text: text.replace('crab', 'écrevisse 蟹').encode(),
    ],
)
def test_files_as_editors_save_them(tmp_path, writer, resave):
    path = writer(tmp_path / 'x', supported(writer))
    clean = read(tmp_path, path.parent).key
    path.write_bytes(resave(path.read_text(encoding='utf-8')))
    assert read(tmp_path, path.parent).key == clean


def test_compressed_coco_counts_equal_pycocotools():
    mask_api = pytest.importorskip('pycocotools.mask')
    rng = np.random.default_rng(0)
    for mask in (PAINT, ~PAINT, rng.random(SIZE) > 0.5, np.zeros(SIZE, bool)):
        text = mask_api.encode(np.asfortranarray(mask, np.uint8))['counts'].decode()
        assert coco._unpack_counts(text) == count_runs(mask.ravel('F'))


@given(st.lists(st.booleans(), min_size=12, max_size=12))
def test_runs_are_expanded_in_their_window(pixels):
    mask = np.reshape(pixels, (3, 4))
    region = region_of_columns(count_runs(mask.ravel('F')), (3, 4))
    assert np.array_equal(region.to_mask((3, 4)), mask) if mask.any() else region is None


def test_p_duts_has_only_labels_and_points(tmp_path):
    path = write_json(
        tmp_path / 'x/a.json', {'shapes': [{'label': 'foreground', 'points': [[80, 60]]}]}
    )
    assert read(tmp_path, path).read_annotation().draw(SIZE)[-1, -1] == 1


def test_the_user_can_say_which_classes_are_objects(tmp_path):
    path = exports.to_labelme(tmp_path / 'x', [CLICK, ('rock', *AWAY[1:])])
    assert len(read(tmp_path, path).read_annotation().clicks) == 2
    for options in ({'foreground': ['Crab']}, {'background': ['rock']}):
        assert len(read(tmp_path, path, **options).read_annotation().background_clicks) == 1
    with pytest.raises(InputError, match="no class 'crap' among crab, rock"):
        read(tmp_path, path, foreground=['crap'])


def test_brushed_background_needs_the_user_to_say_what_brushes_are(tmp_path):
    path = exports.to_cvat(tmp_path / 'x', [CLICK, ('background', *BRUSH[1:])])
    with pytest.raises(InputError, match='--pixels scribbles'):
        read(tmp_path, path)
    assert read(tmp_path, path, pixels='scribbles').kind == 'points+scribbles'


def test_rotated_boxes(tmp_path):
    path = exports.to_cvat(tmp_path / 'x', [BOX])
    path.write_text(path.read_text().replace('occluded', 'rotation="90" occluded'))
    assert (read(tmp_path, path).read_annotation().boxes * (80, 60)).round().tolist() == [
        [[25, 10], [55, 50]]
    ]
    path = exports.to_label_studio(tmp_path / 'y', [('a', 'box', [[40, 10], [70, 30]])])
    path.write_text(path.read_text().replace('"x":', '"rotation": 90, "x":'))
    assert (read(tmp_path, path).read_annotation().boxes * (80, 60)).round().tolist() == [
        [[20, 10], [40, 40]]
    ]


@pytest.mark.parametrize(
    'name', ['../secret.png', '/etc/secret.png', 'http://127.0.0.1:9/secret.png']
)
def test_names_in_an_export_are_only_text(tmp_path, name):
    save(tmp_path / 'secret.png', photo())
    path = exports.to_coco(tmp_path / 'x', [BOX])
    path.write_text(path.read_text().replace('a.png', name))
    with pytest.raises(InputError, match='No annotation pairs'):
        read(tmp_path, path)


def test_xml_entities_are_refused(tmp_path):
    path = exports.to_cvat(tmp_path / 'x', [BOX])
    entity = '<!DOCTYPE a [<!ENTITY e "crab">]><annotations>'
    path.write_text(path.read_text().replace('<annotations>', entity).replace('"crab" ', '"&e;" '))
    with pytest.raises(InputError, match=r'annotations\.xml.*Entit'):
        read(tmp_path, path)


def test_archives_are_never_extracted_and_are_limited(tmp_path, monkeypatch):
    path = tmp_path / 'inner/export.zip'
    path.parent.mkdir()
    with zipfile.ZipFile(path, 'w', zipfile.ZIP_DEFLATED) as archive:
        xml = exports.to_cvat(tmp_path / 'x', [BOX]).read_text()
        archive.writestr('../escaped.xml', xml + ' ' * 10**6)
    assert read(tmp_path, path).kind == 'boxes'
    assert not list(tmp_path.rglob('escaped.xml'))
    monkeypatch.setattr(discovery, 'MAX_EXPORT_BYTES', 10**5)
    with pytest.raises(InputError, match=r'export\.zip: past the limit'):
        read(tmp_path, path)


def test_a_huge_declared_frame_is_refused(tmp_path):
    document = labelme(('a', 'point', [[1, 1]]), imageHeight=6 * 10**7, imageWidth=8 * 10**7)
    with pytest.raises(InputError, match='far larger image'):
        read(tmp_path, write_json(tmp_path / 'x/a.json', document))


ODD_VALUES = [None, True, -1, 0, 1e308, 10**30, '', 'x', [], [[]], {}, [1], [[1, 2]], float('nan')]


def places(node):
    children = list(node) if isinstance(node, dict) else range(min(len(node), 6))
    for key in children:
        yield node, key
        if isinstance(node[key], dict | list):
            yield from places(node[key])


@pytest.mark.parametrize('writer', WRITERS)
@settings(max_examples=150)
@given(st.randoms(use_true_random=True))
def test_fuzzed_exports_give_a_result_or_a_clear_error(tmp_path, writer, random):
    path = writer(tmp_path / 'export', supported(writer))
    if path.suffix == '.json' and random.random() < 0.8:
        document = json.loads(path.read_text())
        node, key = random.choice(list(places(document)))
        node[key] = random.choice(ODD_VALUES)
        write_json(path, document)
    else:
        data = bytearray(path.read_bytes())
        at = random.randrange(len(data))
        data[at : at + random.randrange(4)] = random.choice(
            [b'', b'-', b'9e99', b'nan', b'99999999', b'"', b'\xff']
        )
        path.write_bytes(data)
    try:
        sample = read(tmp_path, path)
        drawn = sample.read_annotation().draw(SIZE)
    except InputError as error:
        assert path.name in str(error)
    else:
        assert set(np.unique(drawn)) <= {*range(len(sample.classes)), 255}
