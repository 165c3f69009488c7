"""Read the settings out of the CMakeLists.txt files of the vendor's example projects.

They are lists of plain commands, so they are read and not run. Running them would bring back the
vendor's header order, and needs a bisheng even for the host.
"""

import logging
import re
import shlex
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import NamedTuple

from cannery.errors import UsageError

_TOKEN = re.compile(
    r"""\#\[(=*)\[.*?\]\1\] | \#[^\n]*
    | "(?P<quoted>(?:\\.|[^"\\])*)" | (?P<bracket>[()]) | (?P<word>(?:\\.|[^\s()\#"\\])+)""",
    re.VERBOSE | re.DOTALL,
)
_VARIABLE = re.compile(r"\$\{(\w+)\}")
_SCOPES = ("PUBLIC", "PRIVATE", "INTERFACE", "BEFORE", "SYSTEM")


class Settings(NamedTuple):
    """What one CMakeLists.txt adds to a build."""

    flags: tuple[str, ...] = ()
    libraries: tuple[str, ...] = ()
    """As linker arguments."""
    module_name: str | None = None
    kernel_suffix: str | None = None
    """The sources that an operator's folder hands to bisheng."""


def commands(text: str) -> Iterator[tuple[str, list[str]]]:
    """Each command's name in lower case, and its arguments without their quotes."""
    name, depth = "", 0
    arguments: list[str] = []
    for token in _TOKEN.finditer(text):
        if token["bracket"]:
            depth = max(0, depth + (1 if token["bracket"] == "(" else -1))
            if not depth:
                yield name.lower(), arguments
                name, arguments = "", []
        elif (word := token["word"] or token["quoted"]) is not None:
            if depth:
                arguments.append(re.sub(r"\\([^A-Za-z0-9])", r"\1", word))
            else:
                name = word
    if depth:
        raise UsageError(f"{name}( is never closed")


def project_settings(file: Path) -> Settings:
    """The top file's module name, and its own additions to the shared lists."""
    variables = _places(file.parent, file.parent)
    for name, arguments in _read(file):
        if name == "set" and arguments:
            _set(variables, arguments)
        elif name == "list" and len(arguments) > 1 and arguments[0] == "APPEND":
            _set(variables, [arguments[1], f"${{{arguments[1]}}}", *arguments[2:]])

    def known(variable: str) -> list[str]:
        # What is left unexpanded is Python, torch and CANN, which the plan adds in its own order.
        return [word for word in variables.get(variable, []) if "$" not in word]

    flags = [word for word in known("COMPILE_OPTIONS") if "diagnostics-color" not in word]
    return Settings(
        flags=(*flags, *(f"-I{folder}" for folder in known("INCLUDE_DIRECTORIES"))),
        libraries=(
            *(f"-L{folder}" for folder in known("LINK_DIRECTORIES")),
            *map(_link_word, known("LINK_LIBRARIES")),
        ),
        module_name=next(iter(known("EXTENSION_MODULE_NAME")), None),
    )


def operator_settings(file: Path, root: Path, npu_arch: int) -> Settings:
    variables = _places(root, file.parent) | {"NPU_ARCH": [f"dav-{npu_arch}"]}
    flags: list[str] = []
    libraries: list[str] = []
    suffix = None
    for name, arguments in _read(file):
        words = _expand(arguments, variables)
        values = [word for word in words[1:] if word not in _SCOPES]
        if name == "set" and arguments:
            _set(variables, arguments)
        elif name == "add_sources":
            flags += _split(file, " ".join(words))
            suffix = ".cpp"
        elif name == "ascend_ops_add_current_op":
            suffix = ".asc"
        elif name == "target_compile_options":
            flags += values
        elif name == "target_compile_definitions":
            flags += [f"-D{value.removeprefix('-D')}" for value in values]
        elif name == "target_include_directories":
            flags += [f"-I{folder}" for folder in values]
        elif name == "target_link_libraries":
            libraries += map(_link_word, values)
        elif name in ("if", "foreach", "while", "function", "macro"):
            raise UsageError(f"{file} uses {name}(), and cannery reads only plain commands there.")
        elif name != "message":
            logging.getLogger("cannery").warning("%s: %s() is ignored.", file, name)
    # The vendor's shared lists are in every operator's plan already.
    shared = r"(-[IDl])?\$\{(COMPILE_OPTIONS|\w*INCLUDE_\w+|\w+_LIBRARIES)\}"
    flags, libraries = (
        [word for word in group if not re.fullmatch(shared, word)] for group in (flags, libraries)
    )
    if unknown := [word for word in (*flags, *libraries) if re.search(r"\$(ENV)?[{<]", word)]:
        raise UsageError(f"{file}: cannery cannot work out {unknown[0]}. Write its value there.")
    return Settings(tuple(flags), tuple(libraries), kernel_suffix=suffix)


def _read(file: Path) -> list[tuple[str, list[str]]]:
    if not file.is_file():
        return []
    try:
        return list(commands(file.read_text(encoding="utf-8-sig", errors="surrogateescape")))
    except UsageError as error:
        raise UsageError(f"{file}: {error}.") from error


def _split(file: Path, flags: str) -> list[str]:
    try:
        return shlex.split(flags)
    except ValueError as error:
        raise UsageError(f"{file}: cannot split the flags {flags!r}: {error}.") from error


def _places(root: Path, current: Path) -> dict[str, list[str]]:
    return {
        **{name: [str(root)] for name in ("CMAKE_SOURCE_DIR", "PROJECT_SOURCE_DIR")},
        **{name: [str(current)] for name in ("CMAKE_CURRENT_SOURCE_DIR", "CMAKE_CURRENT_LIST_DIR")},
    }


def _set(variables: dict[str, list[str]], arguments: list[str]) -> None:
    end = arguments.index("CACHE") if "CACHE" in arguments else len(arguments)
    variables[arguments[0]] = _expand(arguments[1:end], variables)


def _expand(words: list[str], variables: Mapping[str, list[str]]) -> list[str]:
    expanded = []
    for word in words:
        if (whole := _VARIABLE.fullmatch(word)) and whole[1] in variables:
            expanded += variables[whole[1]]
        else:
            expanded.append(_VARIABLE.sub(lambda m: " ".join(variables.get(m[1], [m[0]])), word))
    if sum(map(len, expanded)) > 1 << 20:
        raise UsageError("A CMake variable expands to more than a megabyte.")
    return expanded


def _link_word(library: str) -> str:
    return library if library.startswith(("-", "/")) else f"-l{library}"
