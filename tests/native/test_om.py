import pytest
from hypothesis import given
from hypothesis import strategies as st

from cannery.native.om import OmError, OmRecord, read_om
from tests.fakes.om import om_bytes

WHOLE = om_bytes("Ascend310P3")


@pytest.fixture(scope="module")
def read(tmp_path_factory):
    path = tmp_path_factory.mktemp("om") / "m.om"

    def read(data):
        path.write_bytes(data)
        return read_om(path)

    return read


@given(command=st.text(min_size=1, max_size=300), weights=st.binary(), wide=st.booleans())
def test_the_record_is_read_from_either_partition_table(read, command, weights, wide):
    data = om_bytes("Ascend910_9382", command_line=command, weights=weights, wide=wide)
    assert read(data) == OmRecord("Ascend910_9382", command)


def test_a_chip_is_never_guessed_from_a_version_or_the_weights(read):
    assert read(om_bytes(weights=WHOLE)).soc is None


@pytest.mark.parametrize("body", [b"", b"\xff" * 99], ids=["nothing", "unknown layout"])
def test_a_header_that_names_a_chip_and_no_length_is_believed(read, body):
    header = (b"IMOD".ljust(160, b"\0") + b"Ascend310P3").ljust(256, b"\0")
    assert read(header + body) == OmRecord("Ascend310P3")


def test_a_zip_container_and_an_encrypted_model_record_nothing(read):
    assert read(b"PK\x03\x04...") == read(WHOLE[:80] + b"\1" + WHOLE[81:]) == OmRecord()


@pytest.mark.parametrize(
    ("data", "complaint"),
    [
        (b"", "lacks"),
        (bytes(300), "lacks"),
        (WHOLE[:-1], "header says"),
        (WHOLE + b"\n", "header says"),
    ],
    ids=["empty", "zeros", "short", "long"],
)
def test_a_file_that_is_no_whole_model_is_refused(read, data, complaint):
    with pytest.raises(OmError, match=complaint):
        read(data)


def test_a_missing_file_is_named(tmp_path):
    with pytest.raises(OmError, match=r"absent\.om: No such file"):
        read_om(tmp_path / "absent.om")


@given(at=st.integers(256, len(WHOLE) - 1), byte=st.binary(min_size=1, max_size=1))
def test_damage_past_the_header_is_left_for_the_loader_to_judge(read, at, byte):
    assert isinstance(read(WHOLE[:at] + byte + WHOLE[at + 1 :]), OmRecord)
