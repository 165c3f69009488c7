"""A Python interpreter's version and module search path."""

import ast
import os
import shutil
import sys
from typing import NamedTuple

from cannery.errors import CanneryError

_MARK = "cannery-interpreter:"
# It imports nothing but sys, because files in the working folder can hide any other module.
_QUESTION = f"import sys; print('\\n{_MARK}' + repr((sys.version.split()[0], sys.path)))"


class Interpreter(NamedTuple):
    """`path` starts with the working folder, as it does under `python -m` and `python -c`."""

    executable: str
    version: str
    path: tuple[str, ...]

    @property
    def is_default(self) -> bool:
        """Whether it is the `python3` that CANN's own tools would start."""
        default = shutil.which("python3")
        return os.path.dirname(default or "") == os.path.dirname(self.executable)


def find_interpreter(python: str | None, seconds: float) -> Interpreter:
    """`python` is a program or a virtual environment; None is the running interpreter.

    Raises CanneryError if it does not answer within `seconds`.
    """
    if python is None:
        return _interpreter(sys.executable, sys.version.split()[0], sys.path)
    from cannery import process

    program = os.path.join(python, "bin", "python") if os.path.isdir(python) else python
    try:
        outcome = process.run([program, "-B", "-c", _QUESTION], timeout=seconds)
    except (OSError, ValueError) as error:
        raise CanneryError(f"Cannot start {program}: {error}.") from error
    if not outcome.ok:
        said = outcome.stderr.strip().rpartition("\n")[2][-200:]
        raise CanneryError(f"{program} {outcome.ending}. {said}".strip())
    try:
        answer = outcome.stdout.rpartition(_MARK)[2].partition("\n")[0]
        version, path = ast.literal_eval(answer[: 1 << 20])
        return _interpreter(os.path.abspath(shutil.which(program) or program), str(version), path)
    except (ValueError, SyntaxError, TypeError) as error:
        raise CanneryError(f"{program} does not answer as a Python interpreter.") from error


def _interpreter(executable: str, version: str, path: list[str]) -> Interpreter:
    entries = (entry or os.curdir for entry in ("", *path) if isinstance(entry, str))
    folders = (os.path.realpath(entry) for entry in entries if os.access(entry, os.R_OK))
    return Interpreter(executable, version, tuple(dict.fromkeys(filter(os.path.isdir, folders))))
