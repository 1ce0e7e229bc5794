"""`python -m wavebench`."""

import sys

from wavebench.tools.cli import main

if __name__ == "__main__":
    sys.exit(main())
