"""`python -m cannery`."""

from cannery.cli import main

raise SystemExit(main())
