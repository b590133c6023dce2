"""The command line's arguments. Their names are those of the Python functions."""

from argparse import SUPPRESS, ArgumentParser
from typing import Any

from .. import __version__

COMMANDS = {
    'review': 'click on images in the browser, and see and correct their masks',
    'check': 'say what was understood of images and annotations',
    'label': 'make masks from clicks, scribbles or boxes, with a report to review',
    'fit': 'train a model on a folder of images, without a config',
    'predict': 'make masks for new images from a checkpoint',
    'export': 'write a slim MMSeg checkpoint and an ONNX model',
    'evaluate': 'score saved predictions against masks',
    'train': 'train from a config',
    'test': "score a checkpoint on a config's test sets",
    'simulate': 'make simulated points, scribbles or boxes from masks',
    'cache': "show or prune the cache of SAM's embeddings",
    'demo': 'fit a model to generated stars and leaves, and draw the result',
}


def build_parser() -> ArgumentParser:
    root = ArgumentParser(
        'mmseg-see', description='Segmentation models from clicks, scribbles or a few masks.'
    )
    root.add_argument('--version', action='version', version=__version__)
    branches = root.add_subparsers(dest='command', required=True, metavar='COMMAND')
    parsers = {
        name: branches.add_parser(name, help=text, description=text, argument_default=SUPPRESS)
        for name, text in COMMANDS.items()
    }
    _add_folder_commands(parsers)
    _add_model_commands(parsers)
    _add_config_commands(parsers)
    _add_helper_commands(parsers)
    for name in ('label', 'fit', 'predict'):
        add = parsers[name].add_argument_group('also write each object as').add_argument
        add('--coco', action='store_true', help='coco.json')
        add('--yolo', action='store_true', help='yolo/, a data set for Ultralytics')
        add('--labelme', action='store_true', help='labelme/, a file per image')
    for name in ('review', 'label', 'fit', 'predict', 'train', 'test', 'demo'):
        parsers[name].add_argument('--device', help='cpu, cuda, cuda:N or mps (cuda if present)')
    return root


def _add_folder_commands(parsers: dict[str, ArgumentParser]) -> None:
    optional: dict[str, Any] = {'nargs': '?', 'default': None}
    for name in ('check', 'review', 'label', 'fit'):
        add = parsers[name].add_argument
        add('images', metavar='IMAGES', help='a folder of images')
        add(
            'annotations',
            metavar='ANNOTATIONS',
            help='a folder or file, as the tool wrote it',
            **({} if name == 'check' else optional),
        )
        add = parsers[name].add_argument_group('reading annotations').add_argument
        add(
            '--pixels',
            choices=['scribbles', 'masks', 'labels'],
            help='what image files and brush regions are (files: scribbles)',
        )
        add(
            '--masks',
            dest='pixels',
            action='store_const',
            const='masks',
            help='short for --pixels masks',
        )
        add('--foreground', nargs='+', metavar='CLASS', help='only these classes are objects')
        add('--background', nargs='+', metavar='CLASS', help='these classes are background too')
        add('--classes', nargs='+', metavar='NAME', help='what index PNGs hold: names, or a list')
        add('--merge-classes', action='store_true', help='make all objects one class')
        add(
            '--empty',
            choices=['no-object', 'unlabelled'],
            help='what a file without shapes says of its image',
        )
        add('--colors', nargs=2, metavar=('OBJECT', 'BACKGROUND'), help='of painted strokes')
        add('--prefix', help="what annotation files have before the image's name")
        add('--suffix', help='and after it')

    add = parsers['check'].add_argument
    add('--out', metavar='DIR', default='work_dirs/check', help='for previews (work_dirs/check)')
    add('--previews', type=int, metavar='N', help='how many to draw (24)')
    for name in ('review', 'label', 'fit'):
        add = parsers[name].add_argument
        add('--out', metavar='DIR', required=True, help='the output folder')
        add('--sam', metavar='MODEL', help='hub name, folder or .pth (facebook/sam2.1-hiera-tiny)')
        add('--sam-size', type=int, metavar='N', help="side of SAM's input")
        add('--views', type=int, metavar='N', help='flips and rotations to fuse, 1 to 8 (1)')
        add('--cache', metavar='DIR', help="for SAM's embeddings")
        _add_options(parsers[name])

    add = parsers['review'].add_argument
    add('--port', type=int, metavar='N', help='by default 8765, or another if that is taken')
    add('--no-browser', dest='browser', action='store_false', help='only print the address')
    add = parsers['label'].add_argument
    add('--checkpoint', help="add a trained teacher's prompts; labels unannotated images too")
    add('--propose', action='store_true', help='label the unannotated images too')
    add('--refit', action='store_true', help='fit the quick teacher anew, and redo all masks')
    add('--prune', action='store_true', help='delete the masks of images not in this call')
    add = parsers['fit'].add_argument
    add('--recipe', choices=['fast', 'best'], default='fast', help='best has a larger network')
    add('--val-images', metavar='DIR', help='images to validate on')
    add('--val-masks', metavar='DIR', help='their masks')
    add('--epochs', type=int, help='by default sized to the data')
    add('--size', type=int, metavar='N', help='input side; by default sized to the hardware')
    add('--dry-run', action='store_true', help='stop after the estimate and the config')


def _add_model_commands(parsers: dict[str, ArgumentParser]) -> None:
    for name in ('predict', 'export'):
        parsers[name].add_argument('checkpoint', metavar='CHECKPOINT')
        parsers[name].add_argument('--config', help='only for models with layers of your own')
    add = parsers['predict'].add_argument
    add('images', metavar='IMAGES', help='a folder of images, or one')
    add('--out', metavar='DIR', required=True, help='the output folder')
    add('--overlays', action='store_true', help='also draw the masks on the images')
    add('--size', type=int, metavar='N', help="input side, if not the model's; smaller is faster")
    add('--threshold', type=float, metavar='P', help='the probability that makes an object (0.5)')
    add('--min-area', type=int, metavar='PIXELS', help='drop smaller objects')
    add = parsers['export'].add_argument
    add('--out', metavar='DIR', help='by default export/ beside the checkpoint')
    add('--no-onnx', dest='onnx', action='store_false', help='leave out the ONNX model')


def _add_config_commands(parsers: dict[str, ArgumentParser]) -> None:
    for name in ('train', 'test'):
        add = parsers[name].add_argument
        add('config', metavar='CONFIG', help='a file, or the name of a shipped config')
        add('--work-dir', metavar='DIR', help='for logs and checkpoints')
        add('--data-root', metavar='DIR', help="the data set's folder")
        add(
            '--size',
            type=int,
            nargs='+',
            metavar='N',
            help='input size: a side, or height and width',
        )
        add('--launcher', choices=['none', 'pytorch', 'slurm', 'mpi'])
        add('--local_rank', '--local-rank', type=int, help=SUPPRESS)
        _add_options(parsers[name])
    add = parsers['train'].add_argument
    add('--resume', action='store_true', help='go on from the last checkpoint')
    add('--amp', action='store_true', help='train in mixed precision')
    add('--sam', metavar='MODEL', help='hub name, folder or .pth')
    add = parsers['test'].add_argument
    add('checkpoint', metavar='CHECKPOINT')
    add('--out', metavar='DIR', help='save the probability maps')
    add('--tta', action='store_true', help='test-time augmentation')
    add('--show', action='store_true', help='show the predictions in a window')
    add('--show-dir', metavar='DIR', help='save pictures of the predictions')
    add('--wait-time', type=float, metavar='SECONDS', help='for each picture shown')


def _add_helper_commands(parsers: dict[str, ArgumentParser]) -> None:
    add = parsers['evaluate'].add_argument
    add('predictions', nargs='+', metavar='PREDICTIONS', help='a folder of maps per method')
    add('masks', metavar='MASKS', help='a folder of masks, or of test sets')
    add('--json', dest='json_file', metavar='FILE', help='write the measures')
    add('--csv', dest='csv_file', metavar='FILE', help="write each image's measures")
    add('--curves', dest='curves_file', metavar='FILE', help='draw PR and F curves as a PNG')
    add('--table', choices=['markdown', 'latex'], help='how to print the table (markdown)')
    add = parsers['simulate'].add_argument
    add('masks', metavar='MASKS', help='a folder of full masks')
    add('--kind', choices=['points', 'scribbles', 'boxes'], required=True)
    add('--out', metavar='DIR', required=True, help='gets a folder named after the kind')
    add('--seed', type=int)
    for name in ('evaluate', 'simulate'):
        add = parsers[name].add_argument
        add('--classes', nargs='+', metavar='NAME', help='what index PNGs hold: names, or a list')
    add = parsers['cache'].add_argument
    add('--cache', dest='folder', metavar='DIR', help='if not the default one')
    add('--max-gb', type=float, metavar='GB', help='delete the oldest down to this; 0 empties')
    parsers['demo'].add_argument('--out', metavar='DIR', help='the output folder (work_dirs/demo)')


def _add_options(parser: ArgumentParser) -> None:
    parser.add_argument(
        '--cfg-options',
        dest='options',
        nargs='+',
        action='extend',
        metavar='KEY=VALUE',
        help='override settings by dotted name, as in MMSeg',
    )
