import pytest
from hypothesis import given
from hypothesis import strategies as st

from cannery.machine.devices.visibility import read_visibility


@pytest.mark.parametrize(
    ("value", "ids", "is_clean"),
    [
        (None, (0, 1, 2, 3), True),
        ("1,3", (1, 3), True),
        ("1,3,", (1, 3), True),
        ("1, 2,3", (1,), False),
        ("1,3,8", (1, 3), False),
        ("0-3", (0,), False),
        ("0,,2", (0,), False),
        ("0,1,2,3,3", (0, 1, 2, 3), True),
        ("2,1", (), False),
        ("1,1", (), False),
        ("4,5", (), False),
        (" 1", (), False),
        ("", (), False),
    ],
)
def test_the_variable_is_read_as_the_runtime_reads_it(value, ids, is_clean):
    visible = read_visibility(value, 4)
    assert (visible.ids, visible.problem is None) == (ids, is_clean)


@given(st.text("0123456789, -x"), st.integers(0, 16))
def test_what_is_left_is_always_ascending_and_present(value, count):
    ids = read_visibility(value, count).ids
    assert list(ids) == sorted(set(ids) & set(range(count)))
