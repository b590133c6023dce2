"""The same as `mmseg-see train`."""

import sys

from mmseg_see.cli import main

if __name__ == '__main__':
    sys.exit(main(['train', *sys.argv[1:]]))
