"""`python -m cipherwatt` is the `cipherwatt` command."""

import sys

from cipherwatt.cli.main import main

if __name__ == "__main__":
    sys.exit(main())
