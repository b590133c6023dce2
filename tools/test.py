"""The same as `mmseg-see test`."""

import sys

from mmseg_see.cli import main

if __name__ == '__main__':
    sys.exit(main(['test', *sys.argv[1:]]))
