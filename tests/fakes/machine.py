"""A small Ascend machine, laid out under a folder as the vendor's installers would."""

import shlex
from pathlib import Path

from cannery.chips import catalogue
from cannery.chips.versions import version_key
from cannery.machine.places import host_arch
from tests.fakes.npu_smi import info_table

BASE = "usr/local/Ascend"


def platform_file(chip, **changes):
    """The text of a platform file. A change to None leaves the key out."""
    lines = []
    for section, values in catalogue.lookup(chip).sections.items():
        if section != "cannery":
            changed = {key: changes.get(key, value) for key, value in values.items()}
            lines += [
                f"[{section}]",
                *(f"{k}={v}" for k, v in changed.items() if v is not None),
                "",
            ]
    return "\n".join(lines)


class FakeMachine:
    """Paths are relative to `root`, which is this test's CANNERY_ROOT."""

    def __init__(self, root):
        self.root = Path(root)

    def write(self, path, content="", *, executable=False):
        path = self.root / path
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        path.chmod(0o755 if executable else 0o644)
        return path

    def link(self, path, target):
        path = self.root / path
        path.parent.mkdir(parents=True, exist_ok=True)
        path.unlink(missing_ok=True)
        path.symlink_to(target)

    def toolkit(self, version="8.5.0", *, chips=("Ascend910B3",), arch=None, base=BASE):
        """Install CANN in its release's layout, as the default. Returns its ASCEND_HOME_PATH."""
        base, linux = self.root / base, f"{arch or host_arch()}-linux"
        older = version_key(version) < version_key("8.5.0")
        folder = base / "ascend-toolkit" / version if older else base / f"cann-{version}"
        info = f"package_name=Ascend-cann-toolkit\nversion={version}\n"
        self.write(folder / linux / "ascend_toolkit_install.info", info)
        for chip in chips:
            self.write(folder / linux / f"data/platform_config/{chip}.ini", platform_file(chip))
        for name in ("bin", "include", "lib64", "devlib"):
            (folder / linux / name).mkdir(exist_ok=True)
            self.link(folder / name, f"{linux}/{name}")
        for name in ("compiler", "runtime", "toolkit", "python/site-packages", "opp/vendors"):
            (folder / name).mkdir(parents=True, exist_ok=True)
        if not older:
            self.write(folder / "set_env.sh")
            self.link(base / "cann", folder.name)
            return folder
        home = folder.with_name("latest")
        for entry in folder.iterdir():
            self.link(home / entry.name, f"../{version}/{entry.name}")
        self.write(home / "version.cfg", f"runtime_running_version=[7.7.0.1.238:{version}]\n")
        self.write(folder.with_name("set_env.sh"))
        return home

    def driver(self, version="25.2.0", *, firmware="7.7.0.6.236", devices=1):
        """Install the driver's files and device nodes, without its libraries."""
        self.write("etc/ascend_install.info", f"Driver_Install_Path_Param=/{BASE}\n")
        self.write(f"{BASE}/firmware/version.info", f"Version={firmware}\n")
        home = self.write(f"{BASE}/driver/version.info", f"Version={version}\n").parent
        for name in ("driver", "common"):
            (home / "lib64" / name).mkdir(parents=True, exist_ok=True)
        numbered = (f"davinci{number}" for number in range(devices))
        for node in ("davinci_manager", "devmm_svm", "hisi_hdc", *numbered):
            self.write(f"dev/{node}")
        return home

    def npu_smi(self, *names, replies=None, status=0, **table):
        """Install an npu-smi with one card for each name, such as `910B3`.

        `replies` maps further argument lines to their output; all others are refused.
        """
        replies = {"info": info_table(names, **table), **(replies or {})}
        cases = "".join(
            f"{shlex.quote(line)}) printf %s {shlex.quote(text)}; exit {status};;\n"
            for line, text in replies.items()
        )
        return self.script(
            "npu-smi", f'case "$*" in\n{cases}*) echo Error parameter; exit 215;;\nesac'
        )

    def script(self, name, body):
        return self.write(f"usr/local/bin/{name}", f"#!/bin/sh\n{body}\n", executable=True)
