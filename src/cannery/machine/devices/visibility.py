"""`ASCEND_RT_VISIBLE_DEVICES`, read as CANN's runtime reads it."""

import re
from typing import NamedTuple

VARIABLE = "ASCEND_RT_VISIBLE_DEVICES"
_LENGTH_LIMIT = 128  # the runtime copies the value into a buffer of this size


class Visibility(NamedTuple):
    """The logical ids that a program gets as its devices 0, 1, ..., and why any were dropped."""

    ids: tuple[int, ...]
    problem: str | None = None


def read_visibility(value: str | None, device_count: int) -> Visibility:
    """What `value` leaves of `device_count` devices; None is an unset variable."""
    if value is None:
        return Visibility(tuple(range(device_count)))
    readable = re.match(r"[0-9]+(,[0-9]+)*", value[:_LENGTH_LIMIT])
    if not readable:
        return Visibility((), "it does not start with a device id")
    ids: list[int] = []
    for number in map(int, readable[0].split(",")):
        if number >= device_count:
            return Visibility(tuple(ids), f"there is no device {number} among {device_count}")
        if len(ids) == device_count:  # the runtime reads no further once it has them all
            break
        if ids and number <= ids[-1]:
            return Visibility((), f"{number} is {'repeated' if number in ids else 'out of order'}")
        ids.append(number)
    rest = value[readable.end() :]
    return Visibility(tuple(ids), f"reading stops at {rest!r}" if rest.strip(", \r\n") else None)
