"""Each command: parsed arguments to a Python call, and its result to the terminal."""

import os
import sys
from argparse import Namespace
from dataclasses import fields
from pathlib import Path
from typing import Any

from .. import apis
from ..utils.errors import InputError

TO_CORRECT = 'or correct them with `mmseg-see review`.'


def check(**arguments: Any) -> int:
    found = apis.check(**_with_reading(arguments))
    print(found.describe())
    if (previews := Path(arguments['out'], 'previews')).exists():
        print(f'Previews: {previews}')
    for fault in found.faults:
        print(f'error: {fault}', file=sys.stderr)
    return 1 if found.faults else 0


def review(**arguments: Any) -> None:
    apis.review(**_with_options(_with_reading(arguments)))


def label(**arguments: Any) -> None:
    rows = apis.label(**_with_options(_with_reading(arguments)))
    accepted = sum(row.accepted for row in rows)
    print(f'{len(rows)} masks in {Path(arguments["out"], "masks")}, {accepted} accepted.')
    print(f'See them in {Path(arguments["out"], "report.html")}, {TO_CORRECT}')


def fit(**arguments: Any) -> None:
    model = apis.fit(**_with_options(_with_reading(arguments)))
    if model is not None:
        print(f'Model: {model}\nSee its labels in {model.with_name("report.html")}, {TO_CORRECT}')


def predict(**arguments: Any) -> None:
    print(f'{apis.predict(**arguments)} masks in {Path(arguments["out"], "masks")}')


def export(**arguments: Any) -> None:
    print(*apis.export(**arguments), sep='\n')


def evaluate(table: str = 'markdown', **arguments: Any) -> None:
    from ..evaluation.tables import format_table

    print(format_table(apis.evaluate(**arguments), table))


def train(**arguments: Any) -> None:
    apis.train(**_for_runner(arguments))


def test(**arguments: Any) -> None:
    apis.test(**_for_runner(arguments))


def simulate(**arguments: Any) -> None:
    print(f'Simulated annotations in {apis.simulate(**arguments)}')


def cache(**arguments: Any) -> None:
    from ..utils.cache_folder import cache_folder

    models = apis.cache(**arguments)
    total = sum(model.gigabytes for model in models)
    print(f'{cache_folder(arguments.get("folder"))}: {total:.2f} GB')
    for model in models:
        print(f'  {model.gigabytes:7.2f} GB  {model.embeddings:7} embeddings  {model.name}')


def demo(out: str = 'work_dirs/demo', device: str | None = None) -> None:
    from ..evaluation.tables import format_table

    print(format_table(apis.demo(out, device=device)))
    print(f'Picture: {Path(out, "demo.png")}')


def _with_reading(arguments: dict[str, Any]) -> dict[str, Any]:
    names = {field.name for field in fields(apis.ReadOptions)}
    reading = apis.ReadOptions(**{k: v for k, v in arguments.items() if k in names})
    return {k: v for k, v in arguments.items() if k not in names} | {'reading': reading}


def _with_options(arguments: dict[str, Any]) -> dict[str, Any]:
    """Parsed here, not by argparse, since importing MMEngine would slow ``--help``."""
    if not (pairs := arguments.get('options')):
        return arguments | {'options': {}}
    from mmengine.config import DictAction

    for pair in pairs:
        if '=' not in pair:
            raise InputError(f'--cfg-options takes KEY=VALUE, not {pair!r}.')
    parsed = Namespace()
    DictAction([], 'options')(None, parsed, pairs)
    return arguments | {'options': parsed.options}


def _for_runner(arguments: dict[str, Any]) -> dict[str, Any]:
    os.environ.setdefault('LOCAL_RANK', str(arguments.pop('local_rank', 0)))
    if size := arguments.get('size'):
        arguments['size'] = size[0], size[-1]
    return _with_options(arguments)
