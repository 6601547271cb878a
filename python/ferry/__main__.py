"""Starts the `ferry` command that the package brings."""

import os
import signal
import sys
from pathlib import Path

from ferry import _core


def main() -> None:
    # Python ignores these signals, and the command would inherit that.
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)
    signal.signal(signal.SIGXFSZ, signal.SIG_DFL)
    os.execv(Path(_core.__file__).parent / "bin" / "ferry", ["ferry", *sys.argv[1:]])


if __name__ == "__main__":
    main()
