"""One annotation, written as each tool documents its export."""

import base64
import io
import zipfile

import numpy as np
from helpers import labelme, write_json
from PIL import Image

HEIGHT, WIDTH = 60, 80
# Shapes are (label, kind, pixels).
CLICK = 'crab', 'point', [[30.5, 20.5]]
AWAY = 'background', 'point', [[5.5, 50.5]]
STROKE = 'crab', 'stroke', [[25, 25], [40, 30], [55, 28]]
BOX = 'crab', 'box', [[20, 15], [60, 45]]
POLYGON = 'crab', 'polygon', [[20, 15], [60, 18], [44, 45]]
PAINT = np.zeros((HEIGHT, WIDTH), bool)
PAINT[10:30, 20:50], PAINT[25:40, 45:70] = True, True
BRUSH = 'crab', 'brush', [[20, 10], [69, 39]]


def runs_of(flat):
    runs, current = [0], False
    for value in flat:
        if value != current:
            runs.append(0)
            current = value
        runs[-1] += 1
    return runs


def to_labelme(folder, shapes):
    names = {'stroke': 'linestrip', 'box': 'rectangle', 'brush': 'mask'}
    document = labelme(
        *(
            (label, names.get(kind, kind), xy[::-1] if kind == 'box' else xy)
            for label, kind, xy in shapes
        ),
        imagePath='..\\images\\a.png',
        imageHeight=HEIGHT,
        imageWidth=WIDTH,
    )
    png = io.BytesIO()
    Image.fromarray(PAINT[10:40, 20:70].astype(np.uint8)).save(png, 'PNG')
    for shape in document['shapes']:
        shape['mask'] = (
            base64.b64encode(png.getvalue()).decode() if shape['shape_type'] == 'mask' else None
        )
    return write_json(folder / 'a.json', document)


def to_cvat(folder, shapes):
    elements = []
    for label, kind, xy in shapes:
        if kind == 'box':
            (left, top), (right, bottom) = xy
            tag = f'box xtl="{left}" ytl="{top}" xbr="{right}" ybr="{bottom}"'
        elif kind == 'brush':
            rle = ', '.join(map(str, runs_of(PAINT[10:40, 20:70].ravel())))
            tag = f'mask rle="{rle}" left="20" top="10" width="50" height="30"'
        else:
            name = {'point': 'points', 'stroke': 'polyline'}.get(kind, kind)
            tag = f'{name} points="{";".join(f"{x},{y}" for x, y in xy)}"'
        elements.append(f'<{tag} label="{label}" occluded="0" z_order="0"/>')
    folder.mkdir(parents=True, exist_ok=True)
    path = folder / 'annotations.xml'
    path.write_text(
        '<?xml version="1.0" encoding="utf-8"?>\n<annotations><version>1.1</version>\n'
        f'<image id="0" name="a.png" width="{WIDTH}" height="{HEIGHT}">\n'
        f'{"".join(elements)}</image></annotations>\n',
        encoding='utf-8',
    )
    return path


def to_cvat_zip(folder, shapes):
    with zipfile.ZipFile(folder.with_suffix('.zip'), 'w') as archive:
        archive.write(to_cvat(folder, shapes), 'annotations.xml')
    return folder.with_suffix('.zip')


def brush_rle(mask):
    bits = f'{mask.size * 4:032b}{7:05b}' + ''.join(f'{n - 1:04b}' for n in (3, 4, 8, 16))
    for index, run in enumerate(runs_of(mask.ravel())):
        if run:
            bits += f'111{run * 4 - 1:016b}{255 * (index % 2):08b}'
    return np.packbits(list(map(int, bits))).tolist()


def to_label_studio(folder, shapes):
    results = []
    for label, kind, xy in shapes:
        percent = (np.array(xy) / (WIDTH, HEIGHT) * 100).tolist()
        (x, y), (right, bottom) = percent[0], percent[-1]
        tool, value = {
            'point': ('keypoint', {'x': x, 'y': y, 'width': 0.5}),
            'box': ('rectangle', {'x': x, 'y': y, 'width': right - x, 'height': bottom - y}),
            'polygon': ('polygon', {'points': percent}),
            'stroke': ('vector', {'vertices': [{'x': a, 'y': b} for a, b in percent]}),
            'brush': ('brush', {'format': 'rle', 'rle': brush_rle(PAINT)}),
        }[kind]
        results.append(
            {
                'type': f'{tool}labels',
                'original_width': WIDTH,
                'original_height': HEIGHT,
                'value': {**value, f'{tool}labels': [label]},
            }
        )
    task = {
        'id': 1,
        'data': {'image': '/data/upload/3/0a1b2c3d-a.png'},
        'annotations': [{'result': results}, {'result': [], 'was_cancelled': True}],
    }
    return write_json(folder / 'project.json', [task])


def to_coco(folder, shapes):
    items = []
    for label, kind, xy in shapes:
        low, high = np.min(xy, 0), np.max(xy, 0)
        item = {'image_id': 7, 'category_id': int(label == 'crab'), 'segmentation': []}
        item['bbox'] = [*low.tolist(), *(high - low).tolist()]
        if kind == 'point':
            item['keypoints'] = [*xy[0], 2]
        elif kind == 'polygon':
            item['segmentation'] = [np.ravel(xy).tolist()]
        elif kind == 'brush':
            item['segmentation'] = {'size': [HEIGHT, WIDTH], 'counts': runs_of(PAINT.ravel('F'))}
        items.append(item)
    document = {
        'images': [{'id': 7, 'file_name': 'a.png', 'height': HEIGHT, 'width': WIDTH}],
        'categories': [{'id': 0, 'name': 'background'}, {'id': 1, 'name': 'crab'}],
        'annotations': items,
    }
    return write_json(folder / 'instances.json', document)


def to_yolo(folder, shapes):
    rows = []
    for _, kind, xy in shapes:
        xy = np.array(xy) / (WIDTH, HEIGHT)
        numbers = [*xy.mean(0), *(xy[1] - xy[0])] if kind == 'box' else xy.ravel()
        rows.append('0 ' + ' '.join(f'{number:.6f}' for number in numbers))
    folder.mkdir(parents=True, exist_ok=True)
    (folder / 'classes.txt').write_text('crab\n')
    (folder / 'a.txt').write_text('\n'.join(rows) + '\n')
    return folder / 'a.txt'


EVERY_KIND = {'point', 'stroke', 'box', 'polygon', 'brush'}
WRITERS = {
    to_labelme: EVERY_KIND,
    to_cvat: EVERY_KIND,
    to_cvat_zip: EVERY_KIND,
    to_label_studio: EVERY_KIND,
    to_coco: EVERY_KIND - {'stroke'},
    to_yolo: {'box', 'polygon'},
}
