"""Real torch-npu wheels, unpacked apart because they break `import torch` when installed."""

import fcntl
import subprocess
import sys
import tempfile
import zipfile
from pathlib import Path

import pytest

DOWNLOADS = Path(__file__).parent.parent / ".cache"


def torch_npu_tree(version):
    """The folder that holds `torch_npu/` and its dist-info."""
    if sys.platform != "linux":
        pytest.skip("torch-npu has wheels for Linux only")
    tree = DOWNLOADS / f"torch-npu-{version}"
    DOWNLOADS.mkdir(exist_ok=True)
    with open(f"{tree}.lock", "w") as lock, tempfile.TemporaryDirectory(dir=DOWNLOADS) as scratch:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not tree.exists():
            # The releases that the tests use all have a wheel for Python 3.11.
            download = ["download", "-q", "--no-deps", "--python-version=3.11", "-d", scratch]
            subprocess.run(
                [sys.executable, "-m", "pip", *download, f"torch-npu==={version}"], check=True
            )
            (wheel,) = Path(scratch).glob("*.whl")
            with zipfile.ZipFile(wheel) as archive:
                archive.extractall(Path(scratch, "tree"))
            Path(scratch, "tree").rename(tree)
    return tree
