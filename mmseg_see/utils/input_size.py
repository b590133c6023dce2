"""The size at which a network sees an image."""

from dataclasses import dataclass

from .images import Size

MIN_INPUT_SIDE = 32  # the coarsest stride of the usual backbones
MAX_INPUT_SIDE = 8192


@dataclass(frozen=True)
class InputSize:
    """Maps an image's height and width to the input's, as MMSeg's ``Resize`` does.

    Args:
        scale: Width and height.
        keep_ratio: Read ``scale`` as limits on the longer and the shorter side.
    """

    scale: tuple[int, int]
    keep_ratio: bool = False

    def __call__(self, image_size: Size) -> Size:
        width, height = self.scale
        if self.keep_ratio:
            factor = min(max(self.scale) / max(image_size), min(self.scale) / min(image_size))
            height, width = (int(length * factor + 0.5) for length in image_size)
        return max(MIN_INPUT_SIDE, height), max(MIN_INPUT_SIDE, width)
