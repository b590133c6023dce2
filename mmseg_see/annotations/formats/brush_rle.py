"""Label Studio's own coding of brush masks."""

import numpy as np

from ...utils.images import Size
from ...utils.regions import Region

HEADER_BYTES = 7


def decode(rle: bytes, frame: Size) -> Region | None:
    """Bit-packed runs of RGBA bytes, with the mask in alpha."""
    bits = (np.unpackbits(np.frombuffer(rle, np.uint8)) + ord('0')).tobytes()
    position = 0

    def take(count: int) -> int:
        nonlocal position
        position += count
        if position > len(bits):
            raise ValueError('a brush mask is cut short')
        return int(bits[position - count : position], 2)

    total, word = take(32), take(5) + 1
    length_widths = [take(4) + 1 for _ in range(4)]
    if total != frame[0] * frame[1] * 4 or word > 8:
        raise ValueError("a brush mask does not have its image's size")
    values = np.zeros(total, np.uint8)
    filled = 0
    while filled < total:
        repeats = take(1)
        length = take(length_widths[take(2)]) + 1
        run = take(word) if repeats else [take(word) for _ in range(length)]
        values[filled : filled + length] = run
        filled += length
    alpha = values[3::4].reshape(frame)
    return Region.of(alpha > alpha.max() // 2)
