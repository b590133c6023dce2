"""Says what was understood of a data set. Needs no model."""

from functools import partial

from ..annotations import ReadOptions, Sample, Supervision, Survey, survey
from ..outputs.folder import OutputFolder, claim
from ..review import pictures
from ..utils.files import PathLike
from ..utils.images import encode_image
from ..utils.progress import map_ahead

PREVIEW_SIDE = 640


def check(
    images: PathLike,
    annotations: PathLike,
    out: PathLike | None = None,
    *,
    reading: ReadOptions | None = None,
    previews: int = 24,
) -> Survey:
    """Read every file. Faults are listed in the result rather than raised.

    Args:
        images: A folder of images.
        annotations: A folder or file of annotations, in any supported format.
        out: Gets ``previews/<name>.jpg``, the annotations drawn on their images.
        reading: How to read the annotations.
        previews: How many to draw, spread evenly over the annotated images.
    """
    found = survey(images, [(annotations, reading or ReadOptions())])
    annotated = [s for s in found.samples if s.supervision is not Supervision.NONE]
    if out is not None and previews > 0:
        shown = annotated[:: max(1, len(annotated) // previews)][:previews]
        with claim(out, ['previews'], [images, annotations]) as folder:
            list(map_ahead(partial(_write_preview, folder), shown))
    return found


def _write_preview(folder: OutputFolder, sample: Sample) -> None:
    image = pictures.thumbnail(sample.read_image(), PREVIEW_SIDE)
    drawn = pictures.with_annotation(image, sample.read_annotation())
    folder.write(f'previews/{sample.name}.jpg', encode_image(drawn, '.jpg'))
