"""Checkpoints that a crash, a full disk or a second run cannot damage."""

import os
import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

from mmengine import dist
from mmengine.hooks import CheckpointHook
from mmengine.runner import Runner
from mmseg.registry import HOOKS

from ..checkpoints.format import FORMAT_VERSION, VERSION_KEY, plain, require_known_version
from ..utils.errors import TrainingError
from ..utils.files import atomic_path, remove_partial_files, write_atomically

POINTER = 'last_checkpoint'


@HOOKS.register_module()
class AtomicCheckpointHook(CheckpointHook):
    """``CheckpointHook`` for local folders, with the same arguments.

    A file appears whole or not at all, and an old one goes only after the new one is
    there. Files hold only tensors and plain values, and a format version.
    """

    def after_load_checkpoint(self, runner: Runner, checkpoint: dict[str, Any]) -> None:
        require_known_version(checkpoint, 'The checkpoint')
        checkpoint.get('meta', {}).pop('config', None)  # Runner.resume would execute it
        # A better checkpoint deletes the path stored here, which must be this run's.
        info = checkpoint.get('message_hub', {}).get('runtime_info', {})
        for key in [key for key in info if key.startswith('best_ckpt')]:
            here = Path(runner.work_dir, Path(info.pop(key)).name)
            if here.match('best_*.pth') and here.is_file():
                info[key] = str(here)

    def before_save_checkpoint(self, runner: Runner, checkpoint: dict[str, Any]) -> None:
        checkpoint['meta'][VERSION_KEY] = FORMAT_VERSION
        checkpoint['message_hub']['log_scalars'] = {}  # pickled objects; logs have them
        for part in ('meta', 'message_hub', 'optimizer', 'param_schedulers'):
            if part in checkpoint:
                checkpoint[part] = plain(checkpoint[part])

    def before_train(self, runner: Runner) -> None:
        super().before_train(runner)
        runner.save_checkpoint = partial(_save_whole, runner.save_checkpoint)
        if runner.rank == 0:
            remove_partial_files(Path(self.out_dir))
            if runner.iter == 0:
                self._set_aside_earlier_run(runner)

    def _set_aside_earlier_run(self, runner: Runner) -> None:
        """Or this run would overwrite its checkpoints, and --resume might pick them."""
        folder = Path(self.out_dir)
        earlier = [
            *Path(runner.work_dir).glob(POINTER),
            *folder.glob(self.filename_tmpl.format('*')),
            *folder.glob('best_*.pth'),
        ]
        if earlier:
            aside = Path(tempfile.mkdtemp(prefix='earlier_run_', dir=folder))
            for path in earlier:
                path.rename(aside / path.name)
            runner.logger.warning(f"An earlier run's checkpoints were moved to {aside}.")

    def _save_checkpoint_with_step(self, runner: Runner, step: int, meta: dict) -> None:
        expired = []
        if self.max_keep_ckpts > 0 and step not in self.keep_ckpt_ids:
            expired = [*self.keep_ckpt_ids, step][: -self.max_keep_ckpts]
            self.keep_ckpt_ids.append(step)
            runner.message_hub.update_info('keep_ckpt_ids', list(self.keep_ckpt_ids))
        name = self.filename_tmpl.format(step)
        self.last_ckpt = str(Path(self.out_dir, name))
        runner.message_hub.update_info('last_ckpt', self.last_ckpt)
        runner.save_checkpoint(
            self.out_dir,
            name,
            save_optimizer=self.save_optimizer,
            save_param_scheduler=self.save_param_scheduler,
            meta=meta,
            by_epoch=self.by_epoch,
        )
        if runner.rank == 0:
            write_atomically(Path(runner.work_dir, POINTER), self.last_ckpt)
            for old in expired:
                Path(self.out_dir, self.filename_tmpl.format(int(old))).unlink(missing_ok=True)


def _save_whole(
    save: Callable[..., None], out_dir: str, filename: str, *args: Any, **kwargs: Any
) -> None:
    if not dist.is_main_process():
        return
    path = Path(out_dir, filename)
    try:
        with atomic_path(path) as partial_path:
            save(out_dir, partial_path.name, *args, **kwargs)
            with partial_path.open('ab') as file:
                os.fsync(file.fileno())
    except OSError as error:
        raise TrainingError(
            f'Could not write {path}: {error.strerror}. Earlier checkpoints are intact; '
            'make room, then run `fit` again, or `train` with --resume.'
        ) from error


def last_checkpoint(work_dir: Path) -> Path | None:
    """The newest checkpoint, also after the folder has been moved or copied."""
    if not (work_dir / POINTER).exists():
        return None
    recorded = Path((work_dir / POINTER).read_text('utf-8', 'surrogateescape').strip())
    beside = work_dir / recorded.name
    return beside if beside.exists() else recorded
