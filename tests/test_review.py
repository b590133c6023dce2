"""The review's server, and what `label` and `fit` make of what it saved."""

import shutil
import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from folders import QUICK_FIT, batch, command, contents, label, listed, paint, pixels
from helpers import labelme, needs_sam_2, photo, save, two_squares, write_json
from mmengine.config import Config
from mmseg.registry import DATASETS
from reviews import OPTIONS, Client, middle, reviewing, saved, write_photos

from mmseg_see import apis
from mmseg_see.annotations import ONE_CLASS
from mmseg_see.annotations.work import Piece, Work
from mmseg_see.evaluation.measures import mask_iou
from mmseg_see.review.live.shown import Shown
from mmseg_see.review.live.tools import Tools
from mmseg_see.review.live.worker import Worker
from mmseg_see.sam import Sam
from mmseg_see.segmentation import Segmentation
from mmseg_see.utils.errors import InputError

FIXTURE = Path(__file__).parent / 'fixtures/review_2.zip'
DAB = {'label': 'object', 'path': [[10, 10], [30, 10]], 'radius': 4}


@pytest.fixture(autouse=True)
def _in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_photos()


def test_a_click_gives_the_mask_that_label_would_and_decodes_one_object(monkeypatch):
    decoded, decode = [], Sam.decode
    monkeypatch.setattr(Sam, 'decode', lambda *given: decoded.extend(given[2]) or decode(*given))
    with reviewing() as client:
        client.click(0, 1)
        assert len(client.click(0, 2)['objects']) == 2
        decoded.clear()
        x, y = middle(0, 2)
        assert len(client.act(0, 'mark', label='object', path=[[x + 8, y]])['objects']) == 2
        assert not decoded  # it joined that object, whose mask already held it
        assert mask_iou(client.mask(0) > 0, two_squares(0)[1] > 0) > 0.8
        assert len(client.act(0, 'mark', label=None, path=[[x - 8, y + 8]])['objects']) == 2
        assert len(decoded) == 1 and not client.mask(0)[y + 8, x - 8]
        shown = client.mask(0)
    apis.label('photos', None, 'out', options=OPTIONS)
    assert np.array_equal(pixels('out/masks/0.png') > 0, shown > 0)


def test_a_small_object_gets_a_draft_and_then_the_mask_that_label_would():
    image = np.full((400, 600, 3), 120, np.uint8)
    image[100:124, 200:224] = 210, 50, 50
    save(Path('photos/0.png'), image)
    options = OPTIONS | {'zoom': {'below': 0.2}, 'cache.folder': 'cache'}
    with reviewing(options=options) as client:
        assert client.act(0, 'box', label='object', path=[[197, 97], [227, 127]])['is_draft']
        assert not client.send('api/images/0')['is_draft']
        shown = client.mask(0)
    apis.label('photos', None, 'out', options=options)
    assert np.array_equal(pixels('out/masks/0.png') > 0, shown > 0)


def test_a_click_leaves_the_other_objects_of_a_better_teacher_alone():
    found = Segmentation.of_classes((two_squares(0)[1] > 0).view(np.uint8), ONE_CLASS)
    marked = Work([Piece('object', [middle(0, category)]) for category in (1, 2)])
    tools = Tools(Shown(marked, found, is_kept=True))
    tools.mark('object', np.array([middle(0, 1)]) + 3)
    remade, kept = sorted(tools.result()[0].pieces, key=lambda piece: piece.mask is not None)
    assert (len(remade.clicks), remade.mask) == (2, None)
    assert np.array_equal(kept.mask.to_mask(found.size), two_squares(0)[1] == 2)


@needs_sam_2  # from three images, ViT-B's small embedding cannot tell the two squares apart
def test_the_teacher_proposes_but_not_under_the_cursor_and_label_shares_it():
    write_photos(5)
    with reviewing() as client:
        engine = client.service.session.engine.result()
        for index in range(3):
            client.click(index, 1)
            client.act(index, 'accept')
        accepted, learner = client.mask(0), client.service.learner
        client.open(3)
        worker = learner.call = Worker((engine.settings, engine.device), is_idle=False)
        while learner.step():
            pass
        worker.close()
        assert client.send('api/images/3')['objects'] == []
        assert [x['origin'] for x in client.open(3)['objects']] == ['proposed']
        assert mask_iou(client.mask(3) > 0, two_squares(3)[1] == 1) > 0.8
        assert len(client.click(3, 2)['objects']) == 2  # the proposal stays
        assert len(client.click(3, 1, None)['objects']) == 1  # until it is denied
        client.open(4)
        proposed, state = client.mask(4), client.send('api/queue')
    assert state['items'][4]['trust'] > 0 and state['commands']['label'].endswith('--propose')
    apis.label('photos', None, 'out', options=OPTIONS, propose=True)
    assert np.array_equal(pixels('out/masks/4.png') > 0, proposed > 0)
    assert np.array_equal(pixels('out/masks/0.png') > 0, accepted > 0)
    assert listed()['0'] == 'it was accepted in the review'


def test_finished_images_and_new_classes_reach_fit_and_its_config():
    write_json(Path('clicks/0.json'), labelme(('red', 'point', [middle(0, 1)])))
    write_json(Path('clicks/1.json'), labelme(('red', 'point', [middle(1, 1)])))
    theirs = contents('clicks'), contents('photos')
    with reviewing('clicks') as client:
        assert client.send('api/classes', {'name': 'Background'})['code'] == 422
        assert client.send('api/classes', {'name': 'blue'})['classes'][1:] == ['red', 'blue']
        client.click(0, 2, 'blue')
        client.act(0, 'brush', path=[middle(0, 1)], radius=5)
        client.act(0, 'accept')
        assert 'finished' in client.click(0, 1, 'red')['error']
        client.act(1, 'no object')
        client.act(2, 'skip')
        shown = client.mask(0)
    assert set(np.unique(shown)) == {0, 1, 2} and shown[tuple(middle(0, 1)[::-1])] == 0
    apis.fit('photos', 'clicks', 'out', dry_run=True, **QUICK_FIT)
    samples = DATASETS.build(
        Config.fromfile('out/config.py').train_dataloader.dataset | {'pipeline': []}
    ).samples
    assert [sample.kind for sample in samples] == ['mask', 'no object', 'unlabelled']
    assert np.array_equal(samples[0].read_annotation().draw(shown.shape), shown)
    assert (contents('clicks'), contents('photos')) == theirs


def test_a_label_folder_shows_its_masks_and_keeps_edits_made_elsewhere():
    shutil.rmtree('photos')
    label(batch('photos', a='cat dog', b='cat'))
    edited = paint('out/classes/b.png', 2)
    with reviewing() as client:
        assert [item['label'] for item in client.open(0)['objects']] == ['cat', 'dog']
        client.act(0, 'delete', selected=0)
        client.act(0, 'accept')
        assert 'classes/b.png was edited' in client.act(1, 'reopen')['error']
    label('photos')
    assert np.unique(pixels('out/classes/a.png')).tolist() == [0, 2]
    assert Path('out/classes/b.png').read_bytes() == edited


def test_marks_add_to_an_annotation_that_the_review_never_saw():
    for index in (0, 1):
        write_json(Path(f'clicks/{index}.json'), labelme(('red', 'point', [middle(index, 1)])))
    with reviewing() as client:
        client.click(0, 2)
    with reviewing('clicks') as client:
        assert len(client.open(0)['objects']) == 2
        client.act(1, 'delete', selected=0)
        assert client.open(1)['objects'] == []
        assert len(client.act(1, 'reset')['objects']) == 1


def test_a_second_tab_cannot_overwrite_and_other_sites_get_nothing():
    save(Path('photos/3.png'), photo()).write_bytes(b'no picture')
    with reviewing() as client:
        other = Client(client.address)
        other.open(0)
        client.act(0, 'brush', **DAB)
        assert other.act(0, 'no object')['code'] == 409
        assert len(saved(0).objects) == 1
        assert '3.png' in client.open(3)['error']
        for headers in ({'Origin': 'http://example.test'}, {'Sec-Fetch-Site': 'cross-site'}):
            assert client.send('api/images/0/photo', **headers)['code'] == 403
        assert client.send('api/queue', Host='example.test')['code'] == 400
        assert client.send('api/images/4/photo')['code'] == 404
        assert client.send('static/../report.py')['code'] == 404
        for bad in ({'path': []}, {'path': 'x'}, {'label': 'eel'}, {'radius': 1e9}, {'what': 1}):
            assert client.act(0, 'brush', **DAB | bad)['code'] in (400, 422)
        with pytest.raises(InputError, match='another mmseg-see command'):
            apis.label('photos/0.png', None, 'out')


def test_a_killed_command_has_lost_nothing():
    words = [sys.executable, '-m', 'mmseg_see', 'review', 'photos', '--out', 'out', '--no-browser']
    with subprocess.Popen([*words, '--port', '0'], stdout=subprocess.PIPE, text=True) as process:
        try:
            address = process.stdout.readline().split()[-1]
            assert address.startswith('http://127.0.0.1:')
            Client(address).act(1, 'no object')
        finally:
            process.send_signal(signal.SIGKILL)
    assert saved(1).kind == 'no object'


def test_without_annotations_or_a_review_the_error_says_what_to_do(capsys):
    assert command('label', 'photos', '--out', 'out') == 1
    assert 'run `mmseg-see review`' in capsys.readouterr().err


def test_a_stored_review_opens_and_fits_only_its_own_images():
    shutil.unpack_archive(FIXTURE)
    kinds = [saved(index).kind for index in range(3)]
    assert kinds == ['mask', 'points+scribbles+boxes+outlines', 'no object']
    assert np.array_equal(saved(0).draw((64, 96)), pixels('accepted.png'))
    save(Path('others/0.png'), two_squares(7)[0])
    with pytest.raises(InputError, match='another image of that name'):
        apis.label('others', None, 'out')
    save(Path('photos/0.png'), photo())
    with pytest.raises(InputError, match=r'another image|reviewed at 96 x 64'):
        apis.label('photos', None, 'out')
