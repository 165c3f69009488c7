"""Turn a missing optional dependency into the command that installs it."""

import shlex
import sys
from collections.abc import Iterator
from contextlib import contextmanager

from cannery.errors import CanneryError


class MissingExtraError(CanneryError, ImportError):
    """A feature needs one of cannery's extras."""


@contextmanager
def needs_extra(extra: str) -> Iterator[None]:
    """Wrap the imports that `extra` provides."""
    try:
        yield
    except ModuleNotFoundError as error:
        if (error.name or "").startswith("cannery."):  # left out of cannery.pyz; no extra has it
            raise
        install = shlex.join([sys.executable, "-m", "pip", "install", f"cannery[{extra}]"])
        raise MissingExtraError(
            f"This needs {error.name}, which comes with cannery's {extra} extra. "
            f"Install it with: {install}"
        ) from error
