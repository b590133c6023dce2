"""Serves the page on which masks are made and corrected."""

import os
import shlex
import socket
import subprocess
import threading
import webbrowser
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import fields, replace
from functools import partial
from typing import TYPE_CHECKING, Any

from ..annotations import ReadOptions
from ..annotations.reviewed import REVIEW
from ..outputs.folder import claim
from ..outputs.labels import LabelResults
from ..review.live.album import Album
from ..review.live.service import Service
from ..utils.errors import InputError
from ..utils.files import PathLike
from .numbering import Inputs
from .shortcuts import with_shortcuts

if TYPE_CHECKING:
    from ..review.live.engine import Engine
    from ..utils.hardware import Device

USUAL_PORT = 8765


def review(
    images: PathLike,
    annotations: PathLike | None,
    out: PathLike,
    *,
    port: int | None = None,
    browser: bool = True,
    sam: str | None = None,
    sam_size: int | None = None,
    views: int | None = None,
    cache: PathLike | None = None,
    device: 'Device' = None,
    reading: ReadOptions | None = None,
    options: Mapping[str, Any] | None = None,
) -> None:
    """Serve the review on this computer alone, until Ctrl+C. Every action is saved in ``out``.

    Args:
        annotations: Marks to start from, or None. These files are never written.
        out: A new folder, or one of ``label`` or ``fit``, which then pick up the work.
        port: By default 8765, or any free one if that is taken.
        browser: Open the page in the default browser.

    The other arguments are those of ``label``.
    """
    inputs = Inputs(images, annotations, reading or ReadOptions(), out)
    options = with_shortcuts(options, sam, sam_size, views, cache)
    with serving(inputs, options, device, port) as service:
        print(f'Review at {service.address}\nCtrl+C stops it. All is saved as you go.', flush=True)
        if browser:  # some browsers do not return until they are closed
            threading.Thread(target=webbrowser.open, args=[service.address], daemon=True).start()
        try:
            service.wait()
        except KeyboardInterrupt:
            print(
                '\nTo write the masks:\n  {label}\nTo train:\n  {fit}'.format(**service.commands())
            )


@contextmanager
def serving(
    inputs: Inputs,
    options: Mapping[str, Any],
    device: 'Device' = None,
    port: int | None = None,
    learns: bool = True,
) -> Iterator[Service]:
    """The review, running in threads. Unless it ``learns``, the caller steps the learner."""
    inputs = replace(inputs, is_lazy=True)
    found = inputs.survey()
    with _listening(port) as listener, claim(inputs.out, [REVIEW], inputs.given) as folder:
        results = LabelResults(folder)
        results.take_in_edits()
        annotated = {sample.name for sample in found.samples if sample.entries}
        found = inputs.keeping(results.classes_to_keep(annotated), found)
        album = Album(found, results, inputs.reading.merge_classes)
        load = partial(_load_engine, options, device)
        with Service(album, load, _words(inputs, options), listener, learns) as service:
            yield service


def _load_engine(options: Mapping[str, Any], device: 'Device') -> 'Engine':
    from ..review.live.engine import Engine  # the page opens while torch is imported
    from ..utils.hardware import choose_device
    from .configs import label_settings

    return Engine(label_settings(options), choose_device(device))


def _listening(port: int | None) -> socket.socket:
    try:
        return socket.create_server(('127.0.0.1', USUAL_PORT if port is None else port))
    except (OSError, OverflowError) as error:
        if port is None:
            return _listening(0)
        raise InputError(f'Port {port} cannot be used ({error}). Choose another.') from error


def _words(inputs: Inputs, options: Mapping[str, Any]) -> str:
    """This call's arguments, as `label` and `fit` take them, quoted for the shell."""
    paths = (os.fspath(path) for path in (*inputs.given, inputs.out))
    words = [f'./{path}' if path.startswith('-') else path for path in paths]
    words.insert(-1, '--out')
    for field in fields(ReadOptions):
        if value := getattr(inputs.reading, field.name):
            flag = f'--{field.name.replace("_", "-")}'
            words += [f'{flag}={value}'] if isinstance(value, str) else [flag]
            words += value if isinstance(value, tuple) else []
    if options:
        words += ['--cfg-options', *(f'{name}={value}' for name, value in options.items())]
    return subprocess.list2cmdline(words) if os.name == 'nt' else shlex.join(words)
