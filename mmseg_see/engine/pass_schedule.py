"""When the teacher labels the training images."""

from dataclasses import dataclass
from typing import Literal

from mmengine import dist
from mmengine.runner import Runner

from ..datasets.stock import unwrapped
from .access import counts_iterations

Steps = int | Literal['epoch']


@dataclass(frozen=True)
class PassSchedule:
    """In steps: epochs, or iterations under an iteration-based loop."""

    burn_in: int  # the step of the teacher's first pass
    interval: int | None  # None: it is never asked
    length: int  # of the run

    @classmethod
    def of(cls, runner: Runner, burn_in: Steps, interval: Steps | None) -> 'PassSchedule':
        epoch, length = 1, runner.max_epochs
        if counts_iterations(runner):
            loader = runner.train_dataloader
            batch_size = loader.batch_sampler.batch_size * dist.get_world_size()
            # A RepeatDataset's own length may be more than the whole run sees.
            epoch, length = -(-len(unwrapped(loader.dataset)) // batch_size), runner.max_iters
        return cls(
            epoch if burn_in == 'epoch' else burn_in,
            epoch if interval == 'epoch' else interval,
            length,
        )

    def is_due(self, step: int) -> bool:
        since = step - self.burn_in
        return self.interval is not None and since >= 0 and since % self.interval == 0

    def is_between_passes(self, step: int) -> bool:
        return self.interval is not None and step > self.burn_in and not self.is_due(step)

    def progress(self, step: int) -> float:
        """From 0 to just below 1."""
        return min(step, self.length - 1) / self.length

    def teacher_had_its_chance(self, step: int) -> bool:
        """After the pass at ``step``: none is left, or it had two and a quarter of the run."""
        if self.interval is None:
            return True
        upcoming = step + self.interval if step else self.burn_in
        return upcoming >= self.length or (step > self.burn_in and step >= self.length / 4)


def current_step(runner: Runner) -> int:
    return runner.iter if counts_iterations(runner) else runner.epoch
