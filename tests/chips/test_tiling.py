import pytest
from hypothesis import given
from hypothesis import strategies as st

from cannery import UsageError, plan_tiles

# Cores for a vector kernel, usable UB and UB block, from the vendor's files and PlatformAscendC.
CHIPS = {
    "910B3": (40, 196352, 32),
    "910_9392": (48, 196352, 32),
    "950PR_9589": (64, 253952, 32),
    "310P3": (8, 262144, 32),
    "910A": (32, 262144, 32),
    "035": (1, 32768, 16),
}
WIDTHS = {"int8": 1, "bf16": 2, "float32": 4, "int64": 8}


@given(
    elements=st.integers(1, 70_000) | st.integers(1, 10**13),
    dtype=st.sampled_from(list(WIDTHS)),
    chip=st.sampled_from(list(CHIPS)),
    buffers=st.integers(1, 9),
    depth=st.integers(1, 4),
)
def test_a_plan_is_whole_and_cannot_be_bettered(elements, dtype, chip, buffers, depth):
    cores, usable, unit = CHIPS[chip]
    blocks, length, tile = plan_tiles(elements, dtype, npu_name=chip, buffers=buffers, depth=depth)
    allowed = min(cores, -(-elements // 1024))
    assert (blocks - 1) * length < elements <= blocks * length
    assert length * WIDTHS[dtype] % unit == tile % unit == 0
    assert blocks <= allowed
    assert (length - unit // WIDTHS[dtype]) * allowed < elements
    assert tile * buffers * depth <= usable < (tile + unit) * buffers * depth


@pytest.mark.parametrize("dtype", ["float16", "HALF", "torch.float16"])
def test_a_million_halves_on_an_a2(dtype):
    assert plan_tiles(10**6, dtype, npu_name="910B3") == (40, 25008, 32704)


def test_numpy_counts_and_dtypes_are_taken():
    np = pytest.importorskip("numpy")
    for dtype in (np.float16, np.dtype("f2")):
        assert plan_tiles(np.int64(10**6), dtype, npu_name="910B3") == (40, 25008, 32704)


def test_pythons_float_is_a_double():
    plans = [plan_tiles(1, dtype, npu_name="A2") for dtype in (float, "float")]
    assert [plan.block_length for plan in plans] == [4, 8]


def test_zero_elements_need_zero_blocks():
    assert plan_tiles(0, "float16", npu_name="A2").num_blocks == 0


def test_a_family_answers_where_its_plans_agree():
    assert plan_tiles(2048, "int32", npu_name="310P").num_blocks == 2


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"elements": -1}, "elements must be"),
        ({"elements": 1.5}, "elements must be"),
        ({"dtype": "float17"}, "Unknown dtype"),
        ({"depth": 0}, "depth must be"),
        ({"buffers": 10**5}, "do not fit"),
    ],
)
def test_bad_arguments_are_named(change, cause):
    with pytest.raises(UsageError, match=cause):
        plan_tiles(**{"elements": 10, "dtype": "int8", "npu_name": "A2"} | change)
