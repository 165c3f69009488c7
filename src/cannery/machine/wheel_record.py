"""What a built operator wheel says of itself, found without importing it.

The record is `cannery_wheel.json`, in the package beside the loader that reads it at import. A
second copy in the distribution's `.dist-info/extra_metadata` is the one that is searched for here.
"""

import glob
import json
import os
import sys
from collections.abc import Iterable
from typing import NamedTuple

from cannery.errors import CanneryError

FORMAT = 1
FILE_NAME = "cannery_wheel.json"


class WheelRecord(NamedTuple):
    """What a wheel was built for. It loads on its families, under the same torch `major.minor`."""

    distribution: str
    version: str
    package: str
    backend: str
    """`ascend`, or `host` for a wheel that computes on the CPU and loads on any machine."""
    families: tuple[str, ...]
    cann_version: str | None
    torch_version: str
    torch_npu_version: str | None

    def to_json(self) -> str:
        return json.dumps({"format": FORMAT, **self._asdict()}, indent=2) + "\n"

    def suits_family(self, family: str) -> bool:
        return self.backend == "host" or family in self.families

    def suits_torch(self, version: str) -> bool:
        """torch keeps its C++ interface only within a minor release."""
        return version.split(".")[:2] == self.torch_version.split(".")[:2]


def find_records(folders: Iterable[str] | None = None) -> list[str]:
    """The record files of the wheels installed in `folders`, by default `sys.path`."""
    pattern = os.path.join("*.dist-info", "extra_metadata", FILE_NAME)
    found = (
        os.path.realpath(file)
        for folder in (sys.path if folders is None else folders)
        for file in sorted(glob.glob(os.path.join(glob.escape(folder), pattern)))
    )
    return list(dict.fromkeys(found))


def read_record(file: str) -> WheelRecord:
    """Raises CanneryError if the file is damaged or comes from a later release."""
    try:
        with open(file, encoding="utf-8-sig") as stream:
            data = json.load(stream)
        if data["format"] > FORMAT:
            raise CanneryError(
                f"{file} has format {data['format']}, and this release reads up to {FORMAT}. "
                "Upgrade cannery."
            )
        record = WheelRecord(*(data[field] for field in WheelRecord._fields))
        return record._replace(families=tuple(record.families))
    except (OSError, ValueError, KeyError, TypeError) as error:
        raise CanneryError(f"{file} is not a readable wheel record: {error!r}") from error
