"""Objects and classes from the annotation tools' shapes."""

import json
import pickle
import tracemalloc

import exports
import numpy as np
import pytest
from exports import AWAY, BOX, CLICK, PAINT, POLYGON, STROKE
from helpers import labelme, photo, save, write_json

from mmseg_see.annotations import ONE_CLASS, ReadOptions, Supervision, survey
from mmseg_see.annotations.formats import labelme as labelme_format
from mmseg_see.utils.errors import InputError

SIZE = (60, 80)


def square(label, radius, kind='polygon'):
    xy = [[40 + x * radius, 30 + y * radius] for x, y in ((-1, -1), (1, -1), (1, 1), (-1, 1))]
    return label, kind, xy


@pytest.fixture
def look(tmp_path):
    """Surveys images of those names, with a location or with LabelMe shapes for the first."""

    def look(source, names='a', first_classes=(), **options):
        for name in names:
            save(tmp_path / f'images/{name}.png', photo())
        if isinstance(source, list):
            source = exports.to_labelme(tmp_path / 'labelme', source)
        sources = [(source, ReadOptions(**options))]
        return survey(tmp_path / 'images', sources, first_classes=first_classes).require_sound()

    return look


def first(found):
    return found.samples[0].read_annotation()


def areas(annotation):
    return [(item.category, item.mask.area) for item in annotation.objects]


def pixel_boxes(found):
    return (first(found).boxes * (80, 60)).round().reshape(-1, 4).tolist()


def test_later_shapes_lie_on_top(look):
    shapes = [square('pip', 2), square('ball', 20), square('_background_', 10), square('pip', 5)]
    annotation = first(look(shapes))
    assert areas(annotation) == [(1, 1600 - 400), (2, 100)]
    assert annotation.supervision is Supervision.COMPLETE


def test_cvat_layers_and_groups(look, tmp_path):
    path = exports.to_cvat(tmp_path / 'x', [square('crab', 10), square('background', 25)])
    path.write_text(path.read_text().replace('z_order="0"', 'z_order="1"', 1))
    assert areas(first(look(path))) == [(1, 400)]
    path = exports.to_cvat(tmp_path / 'x', [CLICK, BOX, ('rock', *CLICK[1:]), STROKE])
    path.write_text(path.read_text().replace('occluded', 'group_id="4" occluded', 3))
    crab, rock, other = first(look(path)).objects
    assert (crab.grouped, len(crab.clicks), crab.box is not None) == (True, 1, True)
    assert (rock.category, other.grouped) == (2, False)


def test_labelme_groups_join_parts(look, tmp_path):
    document = labelme(square('crab', 5), ('crab', 'polygon', [[0, 0], [9, 0], [9, 4], [0, 4]]))
    assert areas(first(look(write_json(tmp_path / 'x/a.json', document)))) == [(1, 100), (1, 36)]
    for shape in document['shapes']:
        shape['group_id'] = 0
    assert areas(first(look(write_json(tmp_path / 'x/a.json', document)))) == [(1, 136)]


def test_an_outline_stays_finished_beside_other_marks(look):
    annotation = first(look([square('crab', 20), STROKE, ('rock', *AWAY[1:])]))
    assert not annotation.is_complete
    crab, rock = annotation.objects
    assert (crab.mask.area, rock.category, len(rock.clicks)) == (1600, 2, 1)


def test_an_area_to_ignore(look):
    assert first(look([square('crab', 20), square('__ignore__', 5)])).ignored.area == 100


def test_boxes_never_deny_an_object_inside_them(look):
    for label in ('sofa', 'background'):
        around = square(label, 25, 'box')
        assert first(look([CLICK, around], foreground=['crab'])).background is None
        drawn = first(look([square('crab', 5, 'box'), around], foreground=['crab'])).draw(SIZE)
        assert (drawn == 255).sum() == 100
    aside = 'background', 'box', [[0, 0], [10, 5]]
    assert first(look([CLICK, aside])).background.area == 50


def test_classes_are_named_and_ordered(look):
    shapes = [(name, *CLICK[1:]) for name in ('type 10', 'Sea  Star', 'type\n2', 'sea star')]
    found = look(shapes)
    assert found.classes == ('background', 'Sea Star', 'type 2', 'type 10')
    assert [item.category for item in first(found).objects] == [3, 1, 2, 1]
    assert look(shapes, classes=['x', 'type 2']).classes[:3] == ('background', 'x', 'type 2')
    assert look(shapes, first_classes=['soil', 'Type 10']).classes[:3] == (
        'soil',
        'Type 10',
        'Sea Star',
    )
    merged = pickle.loads(pickle.dumps(look(shapes, merge_classes=True)))
    assert merged.classes == ONE_CLASS and {x.category for x in first(merged).objects} == {1}
    with pytest.raises(InputError, match='limit of 254'):
        look([(f'c{index}', *CLICK[1:]) for index in range(255)])
    with pytest.raises(InputError, match='no object is marked'):
        look([AWAY])


def test_a_foreground_mark_is_of_the_only_class(look):
    shapes = [('foreground', *CLICK[1:])]
    assert look(shapes).classes == ONE_CLASS
    assert look(shapes, first_classes=('background', 'crab')).classes == ('background', 'crab')


def test_images_without_shapes(look, tmp_path):
    folder = exports.to_yolo(tmp_path / 'x', [BOX]).parent
    (folder / 'b.txt').touch()
    assert [s.kind for s in look(folder, 'abc').samples] == ['boxes', 'no object', 'unlabelled']
    write_json(folder / 'c.json', labelme())
    with pytest.raises(InputError, match=r'2 of 3 images have no shapes.*--empty'):
        look(folder)
    assert look(folder, empty='no-object').samples[2].supervision is Supervision.COMPLETE
    assert look(folder, empty='unlabelled').samples[2].supervision is Supervision.NONE


def test_sources_add_up_unless_one_is_complete(tmp_path):
    def merged(*sources):
        save(tmp_path / 'images/a.png', photo())
        files = [exports.to_labelme(tmp_path / str(n), own) for n, own in enumerate(sources)]
        return first(survey(tmp_path / 'images', [(file, ReadOptions()) for file in files]))

    assert merged([AWAY]).kind == 'no object'
    both = merged([AWAY], [CLICK])
    assert (both.kind, len(both.clicks), len(both.background_clicks)) == ('points', 1, 1)
    assert areas(merged([square('crab', 9)], [square('crab', 5)], [CLICK], [AWAY])) == [(1, 100)]


def test_an_unusable_shape_is_named_and_leaves_the_image_open(look):
    found = look([POLYGON, ('crab', 'spline', [[1, 1]]), ('crab', 'polygon', [[1, 1], [2, 2]])])
    assert found.samples[0].kind == 'outlines'
    assert "2 shapes cannot be used: a shape of the type 'spline'" in found.describe()


def test_cvat_skeletons_are_clicks_on_one_object(look, tmp_path):
    path = exports.to_cvat(tmp_path / 'x', [])
    joints = ''.join(f'<points label="j" outside="{n // 2}" points="{n},5"/>' for n in range(3))
    skeleton = f'<skeleton label="crab">{joints}</skeleton></image>'
    path.write_text(path.read_text().replace('</image>', skeleton))
    (item,) = first(look(path)).objects
    assert (len(item.clicks), item.grouped) == (2, True)


@pytest.mark.parametrize(
    ('fields', 'expected'),
    [
        ({'segmentation': [[20, 15, 20, 45, 60, 45, 60, 15]]}, [[20, 15, 60, 45]]),
        ({'segmentation': [[60, 45, 20, 15]], 'area': 1271}, [[20, 15, 60, 45]]),
        ({'attributes': {'rotation': 90}}, [[25, 10, 55, 50]]),
        ({'bbox': [40, 30, 40, 30, 90], 'bbox_mode': 4}, [[25, 10, 55, 50]]),
        ({'segmentation': [[60, 45, 20, 15]], 'area': 500}, 'scribbles'),
        ({'segmentation': [[30, 20]]}, 'points'),
        ({'bbox': [20, 15, 40, 30, 0.5]}, 'unlabelled'),
    ],
)
def test_what_converters_write_into_coco(look, tmp_path, fields, expected):
    document = json.loads((path := exports.to_coco(tmp_path / 'x', [BOX])).read_text())
    document['annotations'][0] |= fields
    found = look(write_json(path, document))
    assert (pixel_boxes(found) or found.samples[0].kind) == expected


def test_coco_keeps_its_order_and_its_masks(look, tmp_path):
    document = json.loads((path := exports.to_coco(tmp_path / 'x', [exports.BRUSH])).read_text())
    document['categories'] += [{'id': 5, 'name': 'unused'}, {'id': 9, 'name': 'ant'}]
    parts = [[0, 0, 4, 0, 4, 4, 0, 4], [70, 50, 75, 50, 75, 55, 70, 55]]
    document['annotations'].append({'image_id': 7, 'category_id': 9, 'segmentation': parts})
    found = look(write_json(path, document))
    assert found.classes == ('background', 'crab', 'ant')
    assert areas(first(found)) == [(1, PAINT.sum()), (2, 41)]


@pytest.mark.parametrize(
    ('settings', 'row'),
    [
        ('names: [x, no]', '.25 .5 .5 .25 .75 .5 .5 .75'),
        ('names: {0: x, 1: no}\nkpt_shape: [2, 2]', '.5 .5 .5 .5 .4 .4 .6 .6'),
        ('nc: 2\nnames:\n- x\n- no', '.5 .5 .5 .5 .4 .4 2 .6 .6 1'),
    ],
)
def test_yolo_poses_and_oriented_boxes_are_boxes(look, tmp_path, settings, row):
    (tmp_path / 'x/labels').mkdir(parents=True)
    (tmp_path / 'x/crabs.yml').write_text(settings)
    (tmp_path / 'x/labels/a.txt').write_text(f'1 {row}')
    found = look(tmp_path / 'x')
    assert (found.classes, pixel_boxes(found)) == (('background', 'no'), [[20, 15, 60, 45]])


def test_the_nearest_list_names_yolos_classes(look, tmp_path):
    exports.to_yolo(tmp_path / 'out/yolo/labels/x/y', [BOX]).with_name('classes.txt').unlink()
    assert look(tmp_path / 'out/yolo/labels').classes == ONE_CLASS
    assert look(tmp_path / 'out/yolo/labels', classes=['ant']).classes == ('background', 'ant')
    (tmp_path / 'out/classes.txt').write_text('background\ncrab\n')
    (tmp_path / 'out/yolo/data.yaml').write_text('names: [crab]')
    assert look(tmp_path / 'out/yolo/labels').classes == ('background', 'crab')


def test_four_corners_beside_other_yolo_polygons_are_a_polygon(look, tmp_path):
    found = look(exports.to_yolo(tmp_path / 'x', [POLYGON, square('crab', 5)]))
    assert areas(first(found))[1] == (1, 100)


@pytest.mark.parametrize(
    ('data', 'place', 'kinds'),
    [
        ({'left': 'a.png', 'right': 'b.png'}, {'to_name': 'right'}, ['unlabelled', 'points']),
        ({'pages': ['a.png', 'b.png']}, {'item_index': 1}, ['no object', 'points']),
    ],
)
def test_label_studio_tasks_with_two_images(look, tmp_path, data, place, kinds):
    (task,) = json.loads((path := exports.to_label_studio(tmp_path, [CLICK])).read_text())
    task['annotations'][0]['result'][0] |= place
    unseen = {'data': {'image': 'c.png'}, 'annotations': []}
    found = look(write_json(path, [task | {'data': data}, unseen]), 'abc')
    assert [sample.kind for sample in found.samples] == [*kinds, 'unlabelled']


def test_many_polygons_on_a_large_photo_take_little_memory():
    corners = np.array([[0, 0], [20, 0], [20, 20], [0, 20]])
    shapes = [('a', 'polygon', (corners + 9 * index).tolist()) for index in range(300)]
    drawing = labelme_format.read(labelme(*shapes), 'a.json', 'a')
    tracemalloc.start()
    annotation = drawing.read((3000, 4000), ReadOptions())
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert len(annotation.objects) == 300 and peak < 20e6


def test_an_empty_label_map_settles_an_image_that_has_clicks(tmp_path):
    save(tmp_path / 'images/a.png', photo())
    write_json(tmp_path / 'clicks/a.json', labelme(('crab', 'point', [[9, 9]])))
    save(tmp_path / 'erased/a.png', np.zeros((60, 80), np.uint8))
    as_indices = ReadOptions(pixels='labels', classes=['background', 'crab'])
    sources = [(tmp_path / 'clicks', ReadOptions()), (tmp_path / 'erased', as_indices)]
    (sample,) = survey(tmp_path / 'images', sources).require_sound().samples
    assert sample.kind == 'no object'
