"""What a library will register with torch, read before it is loaded.

torch registers from static constructors, where a duplicate's exception aborts the process. Each
`TORCH_LIBRARY` block leaves a symbol that names its namespace, so a clash can be seen beforehand.
"""

import os
from collections.abc import Iterator
from typing import NamedTuple

_MACRO = b"TORCH_LIBRARY_"


class Registrations(NamedTuple):
    """Namespaces, by what the library does in them."""

    owned: frozenset[str]
    """With TORCH_LIBRARY, which a process may run once for each namespace."""
    defined: frozenset[str]
    """With TORCH_LIBRARY or TORCH_LIBRARY_FRAGMENT."""
    implemented: frozenset[str]

    @property
    def namespaces(self) -> frozenset[str]:
        return self.defined | self.implemented


def read_registrations(binary: bytes) -> Registrations:
    owned, defined, implemented = set(), set(), set()
    for symbol in _symbols(binary):
        kind, _, rest = symbol.partition("static_init_")
        if kind.endswith("LIBRARY_"):
            owned.add(rest)
        elif kind.endswith("FRAGMENT_"):  # namespace, counter
            defined.add(rest.rsplit("_", 1)[0])
        elif kind.endswith("IMPL_"):  # namespace, dispatch key, counter
            implemented.add(rest.rsplit("_", 2)[0])
    return Registrations(frozenset(owned), frozenset(owned | defined), frozenset(implemented))


def already_registered(found: Registrations, binary: bytes) -> str | None:
    """What the library would define that torch already has, if anything."""
    import torch

    for namespace in found.owned:
        try:
            probe = torch._C._dispatch_library("DEF", namespace, "")
        except RuntimeError:
            return f"the namespace {namespace}"
        probe.reset()
    for namespace in found.defined:
        for name in _schema_names(binary):
            if _is_defined(f"{namespace}::{name}"):
                return f"the operator {namespace}::{name}"
    # A definition with an inferred schema leaves only a bare name, as a kernel's registration does.
    if found.defined and not found.implemented:
        prefixes = tuple(f"{namespace}::" for namespace in found.defined)
        for operator in torch._C._dispatch_get_all_op_names():
            if operator.startswith(prefixes) and _has_string(binary, operator.partition("::")[2]):
                return f"the operator {operator}"
    return None


def _schema_names(binary: bytes) -> Iterator[str]:
    """The names of the strings that look like `name(arguments) -> results`."""
    position = -1
    while (position := binary.find(b"->", position + 1)) >= 0:
        text = binary[binary.rfind(b"\0", 0, position) + 1 : position].decode("ascii", "replace")
        name = text.partition("(")[0].rpartition("::")[2].strip()
        if text.rstrip().endswith(")") and name.replace(".", "_").isidentifier():
            yield name


def _is_defined(operator: str) -> bool:
    import torch

    name, _, overload = operator.partition(".")
    try:
        torch._C._dispatch_find_schema_or_throw(name, overload)
    except RuntimeError:
        return False
    return True


def _has_string(binary: bytes, text: str) -> bool:
    return f"\0{text}\0".encode() in binary


def _symbols(binary: bytes) -> Iterator[str]:
    """Identifiers from TORCH_LIBRARY_ on. In a mangled name, an identifier follows its length."""
    position = -1
    while (position := binary.find(_MACRO, position + 1)) >= 0:
        before = binary[max(position - 12, 0) : position]
        prefix = len(b"STABLE_") if before.endswith(b"STABLE_") else 0
        before = before[: len(before) - prefix]
        if digits := before[len(before.rstrip(b"0123456789")) :]:
            yield os.fsdecode(binary[position : position + int(digits) - prefix])
