"""Validation that is skipped when the data has no validation split."""

from mmengine.runner import ValLoop
from mmseg.registry import LOOPS


@LOOPS.register_module()
class OptionalValLoop(ValLoop):
    """The papers' data sets have none, and the test sets must not stand in for it."""

    def run(self) -> dict[str, float]:
        return super().run() if len(self.dataloader.dataset) else {}
