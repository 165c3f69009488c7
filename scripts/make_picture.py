"""Draw docs/doctor.svg: doctor's own report on one of the tests' fake machines.

Run it as `python -m scripts.make_picture`.
"""

import io
import sys
import tempfile
from pathlib import Path

import pytest
from rich.console import Console

from cannery import Snapshot, take_snapshot
from cannery.doctor.diagnosis import examine
from cannery.doctor.report import print_report
from cannery.machine.inspection import loader  # noqa: F401  (it is imported late, when sys.path is a fake)
from tests.fakes.healthy import Server


def broken_machine() -> Snapshot:
    """A shell that has not sourced set_env.sh, and asks for a range of devices."""
    with tempfile.TemporaryDirectory() as root, pytest.MonkeyPatch.context() as patch:
        patch.setenv("CANNERY_ROOT", root)
        patch.setenv("PATH", "/usr/bin:/bin")
        server = Server(root, patch).set_up(devices=8)
        server.unload()
        server.setenv("ASCEND_RT_VISIBLE_DEVICES", "0-3")
        patch.setattr(sys, "path", [str(server.site), *(p for p in sys.path if "site-p" not in p)])
        text = take_snapshot(import_torch=False).to_json()
    text = text.replace(sys.executable, "/usr/bin/python3").replace(root, "")
    return Snapshot.from_json(text)


def main() -> None:
    console = Console(file=io.StringIO(), record=True, width=100, highlight=False)
    print_report(console, *examine(broken_machine()))
    picture = console.export_svg(title="cannery doctor", unique_id="doctor")
    Path(__file__).parents[1].joinpath("docs/doctor.svg").write_text(picture, encoding="utf-8")


if __name__ == "__main__":
    main()
