import shutil
import subprocess

import pytest

BASH = """
source "$1"; shift
COMP_WORDS=(cannery "$@"); COMP_CWORD=$#
$(complete -p cannery | sed -E 's/.*-F (\\S+).*/\\1/') 2>/dev/null
echo "${COMPREPLY[@]}"
"""


@pytest.mark.parametrize(
    ("typed", "offered"),
    [
        ("doc", "doctor"),
        ("doctor --pro", "--prometheus"),
        ("UB -n Ascend310P3", "Ascend310P3"),
        ("UB -n 910B3", "910B3"),
        ("doctor --from compl", "completion"),
        ("tile --dtype compl", ""),
    ],
)
def test_bash_completes_commands_options_chips_and_files(cli, tmp_path, typed, offered):
    (script := tmp_path / "completion").write_text(cli("completion", "bash").stdout)
    command = ["bash", "-c", BASH, "bash", script, *typed.split()]
    assert subprocess.check_output(command, text=True, cwd=tmp_path).strip() == offered


@pytest.mark.skipif(not shutil.which("fish"), reason="needs fish")
def test_fish_completes_commands(cli):
    script = cli("completion", "fish").stdout + "\ncomplete -C 'cannery expl'"
    assert subprocess.check_output(["fish", "-c", script], text=True).startswith("explain")
