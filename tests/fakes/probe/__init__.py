"""Strict stand-ins for the libraries that the probe asks, which can also hang, abort and fail."""

import subprocess
from pathlib import Path

from tests.vendor import torch_npu_tree


def build_probe_libraries(folder):
    """The bytes of `dcmi`, `old-dcmi` and `acl`; the last is compiled against the real headers."""
    headers = torch_npu_tree("2.13.0") / "torch_npu/include/third_party/acl/inc"
    recipes = {
        "dcmi": ["dcmi.cpp"],
        "old-dcmi": ["dcmi.cpp", "-DOLD_DRIVER"],
        "acl": ["acl.cpp", f"-I{headers}"],
    }
    for name, arguments in recipes.items():
        command = ["c++", "-shared", "-fPIC", *arguments, "-o", folder / name]
        subprocess.run(command, cwd=Path(__file__).parent, check=True)
    return {name: (folder / name).read_bytes() for name in recipes}
