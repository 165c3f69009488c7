"""What a shared library asks of the loader and what it offers, read without loading it."""

import os
import struct
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple

from elftools.elf.elffile import ELFFile

from cannery.errors import CanneryError

_MACHINES = {"EM_X86_64": "x86_64", "EM_AARCH64": "aarch64"}
# pyelftools takes seconds over torch's 75,000 symbols, so the two tables are unpacked in bulk.
_SYMBOL = struct.Struct("<IBxH16x")  # Elf64_Sym: name, binding and type, section
_UNDEFINED, _GLOBAL, _WEAK_VERSION = 0, 1, 2

_Span = tuple[int, int]


class ElfError(CanneryError):
    """A file is not a whole ELF library. The message is the reason alone."""


class Elf(NamedTuple):
    """One library. Symbols and versions are read when asked for, which may raise ElfError."""

    path: str
    machine: str
    soname: str | None = None
    needed: tuple[str, ...] = ()
    rpath: tuple[str, ...] = ()
    runpath: tuple[str, ...] = ()
    symbol_table: tuple[_Span, _Span] | None = None
    needs_section: int | None = None

    def defined(self) -> list[bytes]:
        symbols, names = self._symbols()
        return [names[at : names.find(0, at)] for at, _, section in symbols if section]

    def undefined(self) -> list[bytes]:
        """The symbols that must be found elsewhere; a weak one need not be."""
        symbols, names = self._symbols()
        return [
            names[at : names.find(0, at)]
            for at, info, section in symbols
            if section == _UNDEFINED and info >> 4 == _GLOBAL
        ]

    def versions_needed(self) -> list[tuple[str, str]]:
        """Pairs of a library's name and a version, such as GLIBC_2.32."""
        if self.needs_section is None:
            return []
        with _opened(self.path) as elf:
            return [
                (library.name, version.name)
                for library, versions in elf.get_section(self.needs_section).iter_versions()
                for version in versions
                if not version["vna_flags"] & _WEAK_VERSION
            ]

    def versions_defined(self) -> set[str]:
        if not self.symbol_table:
            return set()
        with _opened(self.path) as elf:
            sections = elf.iter_sections("SHT_GNU_verdef")
            return {next(names).name for s in sections for _, names in s.iter_versions()}

    def _symbols(self) -> tuple[Iterator[tuple[int, int, int]], bytes]:
        if not self.symbol_table:
            return iter(()), b""
        with _opened(self.path) as elf:
            table, names = (os.pread(elf.stream.fileno(), n, at) for at, n in self.symbol_table)
            return _SYMBOL.iter_unpack(table), names


def read_elf(path: str) -> Elf:
    """Raises ElfError if the file is unreadable, cut short or something else."""
    with _opened(path) as elf:
        machine = _MACHINES.get(elf["e_machine"], str(elf["e_machine"]))
        if elf.elfclass != 64 or not elf.little_endian:
            return Elf(path, f"{elf.elfclass}-bit {machine}")
        listed = list(elf.iter_sections())
        sections = {section["sh_type"]: section for section in listed}
        dynamic = sections.get("SHT_DYNAMIC") or next(elf.iter_segments("PT_DYNAMIC"), None)
        tags = list(dynamic.iter_tags()) if dynamic else []

        def values(name: str) -> tuple[str, ...]:
            return tuple(getattr(tag, name) for tag in tags if hasattr(tag, name))

        def folders(name: str) -> tuple[str, ...]:
            text, origin = ":".join(values(name)), os.path.dirname(path)
            parts = (part.replace("${ORIGIN}", "$ORIGIN") for part in text.split(":") if part)
            return tuple(os.path.normpath(part.replace("$ORIGIN", origin)) for part in parts)

        symbols = sections.get("SHT_DYNSYM")
        return Elf(
            path,
            machine,
            next(iter(values("soname")), None),
            values("needed"),
            folders("rpath"),
            folders("runpath"),
            symbols and (_span(symbols, elf), _span(symbols.stringtable, elf)),
            next((n for n, s in enumerate(listed) if s["sh_type"] == "SHT_GNU_verneed"), None),
        )


def _span(section: Any, elf: Any) -> _Span:
    if section["sh_offset"] + section["sh_size"] > elf.stream_len:
        raise ValueError("a section ends past the end of the file")
    return section["sh_offset"], section["sh_size"]


@contextmanager
def _opened(path: str) -> Iterator[Any]:
    if not os.path.isfile(path):  # opening a pipe would hang
        raise ElfError("it is not a regular file")
    try:
        with open(path, "rb") as file:
            yield ELFFile(file)
    except OSError as error:
        raise ElfError(f"it cannot be read: {error.strerror}") from error
    except Exception as error:  # pyelftools lets many kinds escape from a damaged file
        raise ElfError(f"it is no whole ELF file ({str(error)[:100]})") from error
