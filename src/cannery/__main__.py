"""`python -m cannery`."""

from cannery.cli import script

raise SystemExit(script())
