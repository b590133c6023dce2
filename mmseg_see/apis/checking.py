"""Says what was understood of a data set. Needs no model."""

from ..annotations import ReadOptions, Sample, Survey, survey
from ..review import pictures
from ..utils.files import PathLike
from ..utils.images import write_image
from ..utils.outputs import claim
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
    annotated = [sample for sample in found.samples if sample.kind != 'unlabelled']
    if out is not None and previews > 0:
        folder = claim(out, ['previews'], [images, annotations]) / 'previews'

        def draw(sample: Sample) -> None:
            image = pictures.thumbnail(sample.read_image(), PREVIEW_SIDE)
            drawn = pictures.with_annotation(image, sample.read_annotation())
            write_image(folder / f'{sample.name}.jpg', drawn)

        list(map_ahead(draw, annotated[:: max(1, len(annotated) // previews)][:previews]))
    return found
