"""The review's routes. Images go by number, so no request can name a file."""

import logging
from collections.abc import Callable
from typing import Any

import cv2
from flask import Flask, Response, abort, request
from werkzeug.exceptions import HTTPException

from ...utils.errors import InputError
from ...utils.images import encode_image, size_of
from ..report import STATIC, live_page
from .actions import Action
from .session import Session, Stale

HOSTS = ['127.0.0.1', 'localhost']
LARGEST_DETAIL, LOSSLESS_PIXELS = 4096, 600_000
HEADERS = {
    'Content-Security-Policy': "default-src 'self'; img-src 'self' data:; base-uri 'none'; "
    "form-action 'none'; frame-ancestors 'none'",
    'Cross-Origin-Resource-Policy': 'same-origin',
    'X-Content-Type-Options': 'nosniff',
    'Cache-Control': 'no-store',
}
logger = logging.getLogger('mmseg_see')


def build_app(session: Session, state: Callable[[], dict[str, Any]]) -> Flask:
    """``state`` gives what the page shows beside the queue."""
    app, album = Flask(__name__, static_folder=STATIC, static_url_path='/static'), session.album
    app.config.update(TRUSTED_HOSTS=HOSTS, MAX_CONTENT_LENGTH=2**20)
    _guard(app)

    def known(index: Any) -> int:
        return index if type(index) is int and index in range(len(album.samples)) else abort(404)

    @app.get('/')
    def page() -> str:
        return live_page()

    @app.get('/api/queue')
    def queue() -> dict[str, Any]:
        return album.listing(request.args.get('since', -1, int)) | state()

    @app.post('/api/classes')
    def add_class() -> dict[str, Any]:
        album.add_class(_sent(lambda body: str.strip(body['name'])))
        return {'classes': album.classes}

    @app.post('/api/images/<int:index>/open')
    def open_image(index: int) -> dict[str, Any]:
        return session.open(known(index), list(map(known, _sent(lambda body: body['ahead'][:3]))))

    @app.get('/api/images/<int:index>')
    def look(index: int) -> dict[str, Any]:
        return session.look(known(index))

    @app.post('/api/images/<int:index>')
    def act(index: int) -> dict[str, Any]:
        return session.act(known(index), _sent(lambda body: Action(**body)))

    @app.get('/api/images/<int:index>/photo')
    def photo(index: int) -> Response:
        return Response(session.sheet(known(index)).overview(), mimetype='image/jpeg')

    @app.get(
        '/api/images/<int:index>/photo/<int:left>/<int:top>/<int:right>/<int:bottom>/<int:step>'
    )
    def detail(index: int, left: int, top: int, right: int, bottom: int, step: int) -> Response:
        """A window of the photo, with ``step`` of its pixels to one."""
        part = session.sheet(known(index)).pixels[top:bottom, left:right]
        if not part.size or not step or max(size_of(part)) > step * LARGEST_DETAIL:
            abort(400)
        height, width = (max(1, length // step) for length in size_of(part))
        part = cv2.resize(part, (width, height), interpolation=cv2.INTER_AREA)
        kind = 'png' if height * width <= LOSSLESS_PIXELS else 'jpeg'
        return Response(encode_image(part, f'.{kind}'), mimetype=f'image/{kind}')

    return app


def _sent(read: Callable[[Any], Any]) -> Any:
    try:
        return read(request.get_json())
    except InputError:
        raise
    except (TypeError, KeyError, ValueError):
        abort(400)


def _guard(app: Flask) -> None:
    @app.before_request
    def refuse_other_sites() -> None:
        is_own = request.headers.get('Origin', request.host_url[:-1]) == request.host_url[:-1]
        site = request.headers.get('Sec-Fetch-Site', 'none')
        is_link = request.path == '/' and request.headers.get('Sec-Fetch-Mode') == 'navigate'
        if not is_own or (site not in ('none', 'same-origin') and not is_link):
            abort(403)

    @app.after_request
    def add_headers(response: Response) -> Response:
        response.headers.update(HEADERS)
        if request.path.endswith('.js') and response.status_code == 200:
            response.mimetype = 'text/javascript'  # whatever the registry of Windows says
        return response

    @app.errorhandler(Exception)
    def explain(error: Exception) -> tuple[dict[str, str], int]:
        if isinstance(error, HTTPException):
            return {'error': error.name}, error.code or 500
        if isinstance(error, Stale):
            return {'error': 'This image was changed elsewhere. Here it is as it is now.'}, 409
        if isinstance(error, InputError | OSError):
            return {'error': str(error)}, 422
        logger.error('A request failed.', exc_info=error)
        return {'error': f'{type(error).__name__}: {error}'}, 500
