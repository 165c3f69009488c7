"""Small real shared libraries, made by the system's compiler."""

import functools
import subprocess
import tempfile
from pathlib import Path


@functools.cache
def library(soname, *, needs=(), defines=(), uses=(), versions=(), flags=()):
    """The bytes of a library. `needs` has names, or pairs of a name and a version to require.

    `defines` and `uses` are symbols, and `versions` the symbol versions that it offers.
    """
    with tempfile.TemporaryDirectory() as scratch:
        folder, inputs, uses = Path(scratch), [], list(uses)
        for need in needs:
            name, *required = (need,) if isinstance(need, str) else need
            (folder / f"needed-{name}").write_bytes(library(name, versions=tuple(required)))
            inputs.append(f"needed-{name}")
            uses += map(_symbol_of, required)
        names = [*defines, *map(_symbol_of, versions)]
        source = [f".globl {n}\n.type {n},@object\n.size {n},8\n{n}: .quad 0" for n in names]
        source += [f".quad {name}" for name in uses]
        (folder / "source.s").write_text("\n".join([".data", *source, ""]))
        if versions:
            script = "".join(f"{v} {{ global: {_symbol_of(v)}; }};\n" for v in versions)
            (folder / "versions").write_text(script)
            inputs.append("-Wl,--version-script=versions")
        link = ["-shared", "-nostdlib", f"-Wl,--no-as-needed,-soname,{soname}", *flags]
        subprocess.run(["cc", "source.s", *link, *inputs, "-o", "out"], cwd=folder, check=True)
        return (folder / "out").read_bytes()


def _symbol_of(version):
    return "since_" + version.replace(".", "_")
