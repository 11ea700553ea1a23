"""`python -m tripod doctor`: runs a kernel on each device, and explains whatever does not work."""

import signal
import sys

from tripod import _native

if __name__ == "__main__":
    # Python would put off Ctrl-C until the doctor had finished.
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    sys.exit(_native._doctor(sys.argv[1:], [sys.executable, "-m", "tripod"]))
