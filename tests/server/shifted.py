"""The command line, with the server's clock ahead by the seconds in the file `argv[1]`."""

import sys
import time
from functools import partial
from pathlib import Path

from gemrec.cli import main
from gemrec.server import service

if __name__ == "__main__":
    shift = Path(sys.argv[1])
    service.Service = partial(service.Service, clock=lambda: time.time() + float(shift.read_text()))
    sys.exit(main(sys.argv[2:]))
