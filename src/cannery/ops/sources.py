"""Tell Ascend C from host C++."""

import os
import re
from collections.abc import Iterator, Sequence

from cannery.errors import UsageError
from cannery.ops.plan import Source

SUFFIXES = (".asc", ".cc", ".cpp", ".cxx")
_SIGNS = ("__aicore__", "__global__", "kernel_operator.h", "<<<")
# Strings and comments are matched so that they are passed over.
_TOKENS = r"""(?sx)
    //[^\n]* | /\*.*?(?:\*/|\Z) | R"(?P<tag>\w{0,16})\(.*?(?:\)(?P=tag)"|\Z)
    | (?P<sign>\#\s*include\s*[<"]kernel_operator\.h | \b__(?:aicore|global)__\b | <<<)
    | \boperator\s*<< | "(?:\\.|[^"\\\n])*" | '(?:\\.|[^'\\\n])' """


def read_source(path: str | os.PathLike[str], include_dirs: Sequence[str] = ()) -> Source:
    """The source at `path`. It is Ascend C if it ends in .asc, or has or launches a kernel."""
    path = os.path.abspath(path)
    if not os.path.isfile(path):
        raise UsageError(
            f"The source {path} {'is no file' if os.path.exists(path) else 'is missing'}."
        )
    if not path.lower().endswith((*SUFFIXES, ".c++", ".cce")):
        raise UsageError(f"{path} is not C++ or Ascend C: sources end in {', '.join(SUFFIXES)}.")
    kernel = path.endswith(".asc") or any(map(has_kernel, _own_texts(path, include_dirs)))
    return Source(path, kernel)


def has_kernel(text: str) -> bool:
    if not any(sign in text for sign in _SIGNS):
        return False
    return any(token["sign"] for token in re.finditer(_TOKENS, text))


def _own_texts(path: str, include_dirs: Sequence[str]) -> Iterator[str]:
    """The source and the user's own headers that it includes, where its kernels may be."""
    waiting, seen = [path], set()
    while waiting:
        with open(path := waiting.pop(), encoding="utf-8-sig", errors="replace") as file:
            yield (text := file.read())
        for name in re.findall('include *"(.+?)"', text):
            places = (
                os.path.join(folder, name) for folder in (os.path.dirname(path), *include_dirs)
            )
            header = next(filter(os.path.isfile, places), None)
            if header and (real := os.path.realpath(header)) not in seen:
                seen.add(real)
                waiting.append(header)
