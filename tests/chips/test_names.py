import pytest

import cannery
from cannery.queries import find_target


@pytest.mark.parametrize(
    ("name", "chip"),
    [
        ("910b3", "Ascend910B3"),
        (" ASCEND910B3\n", "Ascend910B3"),
        ("Ascend 910B4", "Ascend910B4"),
        ("910b4_1", "Ascend910B4-1"),
        ("910-9392", "Ascend910_9392"),
        ("950pr_957B", "Ascend950PR_957b"),
        ("a2", "Ascend910B3"),
        ("Ascend 910C", "Ascend910_9382"),
        ("950", "Ascend950PR_9589"),
        ("950dt", "Ascend950DT_9582"),
        ("310", "Ascend310"),
        ("Ascend910B", "Ascend910B"),
    ],
)
def test_names_are_taken_as_people_write_them(name, chip):
    assert cannery.resolve_npu_name(name) == chip


@pytest.mark.parametrize("name", ["910B", "910b", "ascend910b", "ascend910B", "Ascend 910B"])
def test_other_spellings_of_910b_are_ambiguous(name):
    with pytest.raises(cannery.PlatformConfigError, match=r"ambiguous.*Ascend910B .*Ascend910B3"):
        cannery.ub_size(npu_name=name)


@pytest.mark.parametrize("name", ["910", "Ascend910"])
def test_910_alone_is_ambiguous(name):
    with pytest.raises(cannery.PlatformConfigError, match=r"Ascend910_9392.*Ascend910A"):
        cannery.ub_size(npu_name=name)


def test_a_family_answers_where_its_chips_agree():
    assert cannery.ub_size(npu_name="310P", unit="kb") == 256
    assert cannery.npu_arch(npu_name="910_93") == 2201
    assert cannery.npu_arch(npu_name="Ascend950PR") == 3510


@pytest.mark.parametrize(
    ("query", "name", "listed"),
    [
        (cannery.ai_core_count, "310P", r"10: Ascend310P1\n  8: Ascend310P3"),
        (cannery.ai_core_count, "Ascend950DT", "36: Ascend950DT_9591"),
        (cannery.memory_size, "310B", "unknown: Ascend310B2"),
    ],
)
def test_a_family_that_differs_lists_its_values(query, name, listed):
    with pytest.raises(cannery.PlatformConfigError, match=listed):
        query(npu_name=name)


def test_a_typo_gets_suggestions():
    with pytest.raises(cannery.PlatformConfigNotFoundError, match="Did you mean Ascend910_9382"):
        cannery.resolve_npu_name("910_93822")


@pytest.mark.parametrize("name", ["", "  ", "../Ascend910B3", "a\\b", "9" * 1000, 910], ids=repr)
def test_what_is_no_name_is_a_value_error(name):
    with pytest.raises(ValueError, match="not a chip name"):
        cannery.ub_size(npu_name=name)


@pytest.mark.parametrize(
    ("name", "normal"), [(" a3 ", "Ascend910_9382"), ("ASCENDx", "Ascendx"), ("910B3", "910B3")]
)
def test_normalising_reads_no_file(name, normal):
    assert cannery.normalize_npu_name(name) == normal


@pytest.mark.parametrize(
    ("name", "chip", "family", "arch"),
    [
        ("ascend910b", "Ascend910B3", "ascend910b", 2201),
        ("Ascend910B", "Ascend910B", "ascend910", 1001),
        ("ascend910", "Ascend910B", "ascend910", 1001),
        ("ascend910_93", "Ascend910_9362", "ascend910_93", 2201),
        ("dav-2201", "Ascend910B3", "ascend910b", 2201),
        ("dav-3510", "Ascend950PR_950z", "ascend950", 3510),
        ("A3", "Ascend910_9382", "ascend910_93", 2201),
    ],
)
def test_a_build_target_stands_for_its_smallest_chip(name, chip, family, arch):
    target = find_target(name)
    assert (target.chip.name, target.family, target.npu_arch) == (chip, family, arch)
    assert (target.note is None) == (name == chip)


def test_an_unknown_architecture_lists_the_known():
    with pytest.raises(cannery.PlatformConfigError, match="dav-2201"):
        find_target("dav-3101")
