import sys

from predictand.cli.app import main

sys.exit(main())
