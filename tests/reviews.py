"""A running review of photos that each show a red and a blue square."""

import json
import urllib.error
import urllib.request
from contextlib import contextmanager
from pathlib import Path

import numpy as np
from helpers import SAM, save, two_squares

from mmseg_see.annotations import ReadOptions, survey
from mmseg_see.apis.numbering import Inputs
from mmseg_see.apis.reviewing import serving

OPTIONS = {
    'sam': SAM,
    'zoom': None,
    'quick_teacher': {'fewest_images': 3, 'backbone': None, 'rounds': 1},
}


def write_photos(count=3):
    for index in range(count):
        save(Path(f'photos/{index}.png'), two_squares(index)[0])


def middle(index, category):
    return np.argwhere(two_squares(index)[1] == category).mean(0)[::-1].astype(int).tolist()


def saved(index):
    """The annotation that `label` would find."""
    sample = survey('photos', [('out/review', ReadOptions())]).samples[index]
    return sample.read_annotation()


class Client:
    def __init__(self, address, service=None):
        self.address, self.service, self.tokens = address, service, {}

    def send(self, path, body=None, **headers):
        data = None if body is None else json.dumps(body).encode()
        headers = {'Content-Type': 'application/json'} | headers
        opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        try:
            with opener.open(urllib.request.Request(self.address + path, data, headers)) as answer:
                return json.load(answer)
        except urllib.error.HTTPError as error:
            return json.load(error) | {'code': error.code}

    def open(self, index):
        return self._keep(index, self.send(f'api/images/{index}/open', {'ahead': []}))

    def act(self, index, kind, **more):
        token = self.tokens.get(index) or self.open(index)['token']
        body = {'kind': kind, 'token': token, **more}
        return self._keep(index, self.send(f'api/images/{index}', body))

    def click(self, index, category, label='object'):
        return self.act(index, 'mark', label=label, path=[middle(index, category)])

    def mask(self, index):
        return self.service.session.sheet(index).show().found.classes

    def _keep(self, index, view):
        self.tokens[index] = view.get('token', self.tokens.get(index))
        return view


@contextmanager
def reviewing(annotations=None, options=OPTIONS, **reading):
    inputs = Inputs('photos', annotations, ReadOptions(**reading), 'out')
    with serving(inputs, options, 'cpu', port=0, learns=False) as service:
        yield Client(service.address, service)
        service.session.engine.result()
