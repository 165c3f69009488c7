import json

from tests.fakes.machine import platform_file


def test_a_comparison_has_a_column_for_each_chip(cli):
    lines = cli("spec", "A2", "310P3").stdout.splitlines()
    assert lines[0].split() == ["Ascend910B3", "Ascend310P3"]
    assert ["--npu-arch", "dav-2201", "dav-2002"] in [line.split() for line in lines]
    assert "theoretical" in " ".join(lines)


def test_peaks_are_given_only_for_what_the_cube_multiplies(cli):
    a2, p950, p310 = json.loads(cli("spec", "A2", "950", "310P3", "--json").stdout)["chips"]
    assert a2["theoretical_cube_peak_tops"] == {
        "float16": 294.9,
        "bfloat16": 294.9,
        "int8": 589.8,
        "int4": 1179.6,
    }
    assert "int4" not in p950["theoretical_cube_peak_tops"]
    assert p950["theoretical_cube_peak_tops"]["float4"] == 1730.2
    assert "bfloat16" not in p310["theoretical_cube_peak_tops"]


def test_each_figure_says_where_it_came_from(cli, machine):
    file = next(machine.toolkit().glob("*/data/platform_config/*.ini"))
    file.write_text(platform_file("Ascend910B3", NpuArch=None))
    machine.npu_smi("910B3", memory_mib=32768)
    (card,) = json.loads(cli("spec", "--json").stdout)["chips"]
    assert card["sources"]["ub_size"] == str(file)
    assert card["sources"]["npu_arch"].startswith("catalogue")
    assert (card["memory_size"], card["sources"]["memory_size"]) == (
        32 << 30,
        "this machine's device",
    )
    assert "dav-2201 [" in cli("spec").stdout


def test_any_raw_key_can_be_read(cli):
    assert cli("spec", "910B3", "--raw", "aicorespec.ubbank_num").stdout == "64\n"
    section = json.loads(cli("spec", "910B3", "--raw", "DtypeMKN", "--json").stdout)
    assert section["Ascend910B3"]["DtypeMKN.Default"] == "16,16,16"
    missing = cli("spec", "910B3", "--raw", "Nope")
    assert (missing.returncode, "Sections: " in missing.stderr) == (1, True)


def test_a_raw_comparison_shows_a_key_that_only_some_chips_have(cli):
    lines = cli("spec", "910B3", "310P3", "--raw", "SoCInfo.cube_core_cnt").stdout.splitlines()
    assert lines[1].split() == ["SoCInfo.cube_core_cnt", "20", "-"]


def test_raw_values_are_only_the_vendors(cli):
    values = json.loads(cli("spec", "910B3", "--raw", "--json").stdout)["Ascend910B3"]
    assert "version.SoC_version" in values
    assert not [key for key in values if key.startswith("cannery")]
