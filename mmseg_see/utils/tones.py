"""Makes deep and transparent pixels visible in 8 bits."""

import cv2
import numpy as np

NARROW = 0.25  # of a bit depth: values that span less are stretched
SPECK = 5  # a median this wide removes hot pixels, and keeps a 4 x 4 object
GROUNDS = (0, 255, 128)  # behind transparency, in order of preference
FAINT = 64  # grey levels between a drawing and its ground


def to_eight_bits(values: np.ndarray) -> np.ndarray:
    """(H, W) or (H, W, C) of any depth to uint8. Bands share one range, which keeps hues."""
    if values.dtype == np.uint8:
        return values
    with np.errstate(over='ignore', invalid='ignore'):  # no-data is often the largest float
        floats = values.astype(np.result_type(values.dtype, np.float32))
        black, white = _visible_range(floats, values.dtype.kind == 'f')
        floats -= black
        floats *= 255 / (white - black)
        return np.nan_to_num(floats, copy=False).round().clip(0, 255).astype(np.uint8)


def _visible_range(values: np.ndarray, is_float: bool) -> tuple[float, float]:
    """The bit depth in use if the picture fills enough of it, or else the picture's range."""
    finite = np.isfinite(values)
    if not finite.any():
        return 0, 1
    valid = finite
    darkest, brightest = _extent(values, valid)
    low, high = _extent_without_specks(values, valid)
    for edge in (low, high):
        if _is_no_data(values, valid, edge):
            valid = valid & (values != edge)
    if valid is not finite:
        darkest, brightest = _extent(values, valid)
        low, high = _extent_without_specks(values, valid)
    floor = low
    if low == high:  # the specks are all there is to see
        floor, low, high = darkest, darkest, brightest
    else:  # highlights and thin lines near the range are no faults
        reach = high - low
        low, high = _extent(values, valid & (values >= low - reach) & (values <= high + reach))

    white = 1.0 if is_float and high <= 1 else 2.0 ** min(max(8, int(high).bit_length()), 64) - 1
    fits = floor >= -0.05 * high and high <= white  # noise may dip below zero
    if low == high or (fits and high - low >= NARROW * white):
        return 0, white
    if valid is not finite:  # what was taken for no-data may be a ground: keep it apart
        low -= (high - low) / 8
    return low, high


def _extent(values: np.ndarray, valid: np.ndarray) -> tuple[float, float]:
    low, high = values.min(where=valid, initial=np.inf), values.max(where=valid, initial=-np.inf)
    return float(low), float(high)


def _extent_without_specks(values: np.ndarray, valid: np.ndarray) -> tuple[float, float]:
    """By a median over space, since a percentile would also drop a small object."""
    kept = values[valid]
    sample = kept[:: 1 + kept.size // 100_000]
    centre = np.sort(sample)[sample.size // 2]
    # Around its centre, a narrow band of doubles survives OpenCV's float32.
    centred = np.where(valid, values - centre, 0).clip(-3e38, 3e38).astype(np.float32)
    smooth = cv2.medianBlur(centred, SPECK).reshape(values.shape)
    low, high = (kept[(centred == edge)[valid].argmax()] for edge in (smooth.min(), smooth.max()))
    return float(low), float(high)


def _is_no_data(values: np.ndarray, valid: np.ndarray, edge: float) -> bool:
    """Whether ``edge`` is a filler: one exact value, far from a picture that has others."""
    filled = values == edge
    at_border = filled[[0, -1]].any() or filled[:, [0, -1]].any()
    rest = valid & ~filled
    unnatural = edge < 0 or edge > 1e30
    if not (at_border or unnatural) or not rest.any():
        return False
    if rest.mean() < 0.05 and not unnatural:  # a small object on a flat ground
        return False
    low, high = _extent_without_specks(values, rest)
    # Most of an image at one ordinary value is rather the ground of an object.
    ranges_away = 1 if unnatural else 4 if filled.mean() < 0.5 else 50
    return low < high and max(low - edge, edge - high) > ranges_away * (high - low)


def is_transparency(band: np.ndarray, colours: np.ndarray) -> bool:
    """Whether a TIFF's extra uint8 band cuts the picture out.

    Writers tag infrared as alpha too. Unlike alpha, it is partial over whole areas.
    """
    partial = ((band > 0) & (band < 255)).astype(np.uint8)
    areas = np.count_nonzero(cv2.erode(partial, np.ones((5, 5), np.uint8)))
    return bool(areas <= 0.1 * np.count_nonzero(band) or (colours == colours[0, 0]).all())


def on_contrasting_ground(rgb: np.ndarray, alpha: np.ndarray) -> np.ndarray:
    """Lay uint8 colours on black, white or grey: the first that hides little of their outline."""
    if alpha.min() == alpha.max():
        return rgb
    outline = alpha - cv2.erode(alpha, np.ones((3, 3), np.uint8))
    on_outline = outline > 0
    grey = cv2.cvtColor(rgb, cv2.COLOR_RGB2GRAY)[on_outline].astype(int)
    hidden = [np.average(abs(grey - g) < FAINT, weights=outline[on_outline]) for g in GROUNDS]
    ground = GROUNDS[int(np.argmin(np.maximum(hidden, 0.05)))]
    opacity = alpha.astype(np.float32) / 255
    return cv2.blendLinear(rgb, np.full_like(rgb, ground), opacity, 1 - opacity)
