import sys

from fac.cli import main

sys.exit(main())
