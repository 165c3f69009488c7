import configparser
import os
import subprocess
import sys
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

import cannery
from cannery.chips import catalogue
from cannery.chips.platform_file import parse_sections
from tests.fakes.machine import platform_file

CLEAN = platform_file("Ascend910B3", ub_size=1024)
SCRIPT = Path(__file__).parents[2] / "scripts/make_catalogue.py"
words = st.text("abcXYZ_019", min_size=1, max_size=8)


@pytest.fixture
def installed(machine):
    return next(machine.toolkit().glob("*/data/platform_config/Ascend910B3.ini"))


def test_every_real_file_reads_as_configparser_reads_it(shared_data):
    files = list(shared_data.glob("platform_config/*/*.ini"))
    assert len(files) > 180
    for file in files:
        expected = configparser.ConfigParser(interpolation=None)
        expected.optionxform = str
        expected.read(file)
        config = cannery.CANNPlatformConfig.from_file(file)
        assert (config.npu_name, config.ub_size()) == (
            file.stem,
            int(expected["AICoreSpec"]["ub_size"]),
        )
        for section in expected.sections():
            assert config.raw_section(section) == dict(expected[section]), file


def test_the_catalogue_is_what_the_script_makes(shared_data, tmp_path):
    made = tmp_path / "catalogue.tsv"
    subprocess.run(
        [sys.executable, SCRIPT, shared_data / "platform_config", "-o", made], check=True
    )
    assert made.read_text() == Path(catalogue.PATH).read_text()


def test_the_newest_release_wins_in_the_catalogue(machine):
    for release, size in (("9.10.0", 3), ("9.2.0", 2), ("8.1.RC1", 1)):
        machine.write(f"{release}/Ascend910B3.ini", platform_file("Ascend910B3", ub_size=size))
    subprocess.run([sys.executable, SCRIPT, machine.root, "-o", machine.root / "out"], check=True)
    header, row = (line.split("\t") for line in (machine.root / "out").read_text().splitlines())
    assert (row[1], row[header.index("AICoreSpec/ub_size")]) == ("9.10.0", "3")


def test_the_install_comes_first_and_the_catalogue_fills_in(installed):
    installed.write_text(platform_file("Ascend910B3", ub_size=1024, NpuArch=None, memory_size=""))
    config = cannery.platform_config("A2")
    assert (config.ub_size(), config.npu_arch(), config.memory_size("gb")) == (1024, 2201, 64)
    assert (config.version.raw("NpuArch"), config.soc_info.raw("memory_size")) == (None, "")
    assert cannery.ub_size(npu_name="310P3") == 262144
    assert cannery.all_npu_names() == ["Ascend910B3"]


def test_ai_cores_serve_where_there_is_no_cube_count():
    assert cannery.cube_core_count(npu_name="310P3") == 8


@pytest.mark.parametrize(
    ("query", "name"), [(cannery.memory_size, "910B2C"), (cannery.npu_arch, "Ascend310")]
)
def test_what_no_source_has_is_an_error(query, name):
    with pytest.raises(cannery.PlatformConfigError, match=r"no known .* of catalogue"):
        query(npu_name=name)


@pytest.mark.parametrize(
    "text",
    [
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        "Copied from node 7\n\n" + CLEAN.replace("\n", "\n\n"),
        CLEAN.upper(),
        CLEAN.replace("=", " = "),
        CLEAN.replace("ub_size=1024", "ub_size=\nub_size=0x400\nub_size=7"),
    ],
    ids=["windows", "banner", "upper", "blanks", "repeated"],
)
def test_a_file_as_people_save_it_reads_like_a_clean_one(installed, text):
    installed.write_bytes(text.encode())
    assert cannery.platform_config("910B3").ub_size() == 1024


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", r"no \[version\]"),
        (CLEAN.replace("ub_size=1024", "ub_size=big").encode(), "ub_size is 'big'"),
        (CLEAN.replace("ub_size=1024", "ub_size=-1").encode(), "ub_size is '-1'"),
        (CLEAN.replace("ub_size=", "ub_size ").encode(), r"line \d+"),
        (CLEAN.encode("utf-16"), "UTF-16"),
        (b"#" * (2 << 20), "limit of 1 MiB"),
    ],
    ids=["empty", "word", "negative", "no pair", "utf-16", "huge"],
)
def test_a_damaged_file_is_never_passed_over(installed, content, cause):
    installed.write_bytes(content)
    with pytest.raises(cannery.PlatformConfigError, match=f"{installed.name}.*{cause}"):
        cannery.ub_size(npu_name="910B3")
    assert cannery.ub_size(npu_name="310P") == 262144


@pytest.mark.skipif(os.geteuid() == 0, reason="root can read anything")
def test_an_unreadable_file_is_named(installed):
    installed.chmod(0)
    with pytest.raises(cannery.PlatformConfigError, match="Permission denied"):
        cannery.ub_size(npu_name="910B3")


@given(
    st.dictionaries(words, st.dictionaries(words, words)), st.sampled_from(["\n", "\r\n# x\n \n"])
)
def test_written_sections_read_back(sections, gap):
    lines = []
    for name, values in sections.items():
        lines += [f"[{name}]", *(f"{key}={value}" for key, value in values.items())]
    assert parse_sections(gap.join(lines)) == sections


def test_sections_are_typed_and_read_only():
    config = cannery.platform_config("910B3")
    section = config.section("AICoreSpec")
    assert (section.ub_block_size, section.raw("ubbank_num")) == (32, "64")
    assert list(section) == list(section.raw_items())
    assert len(config.section("CPUCache")) == 2
    assert config.section("nope") is config.raw_section("nope") is None
    with pytest.raises(TypeError):
        section.raw_items()["ub_size"] = "1"
