"""The files that HCCL reads to join devices. Addresses stay out of the record."""

import ipaddress
import json
import os
from typing import NamedTuple

from cannery.machine import places
from cannery.textfile import read_text

HCCN_CONF = "/etc/hccn.conf"
_RANK_TABLE_LIMIT = 64 << 20


class Network(NamedTuple):
    has_hccn_conf: bool = False
    hccn_faults: tuple[str, ...] = ()
    rank_table_fault: str | None = None


def observe_network() -> Network:
    path = places.system_path(HCCN_CONF)
    present = os.path.isfile(path)
    return Network(present, _hccn_faults(path) if present else (), _rank_table_fault())


def _hccn_faults(path: str) -> tuple[str, ...]:
    faults = []
    owners: dict[str, str] = {}
    for key, value in places.read_info(path).items():
        if key.startswith("address_"):
            try:
                unset = ipaddress.ip_address(value).is_unspecified
            except ValueError:
                faults.append(f"{key} is no IP address")
                continue
            if not unset and owners.setdefault(value, key) != key:
                faults.append(f"{key} repeats {owners[value]}")
    return tuple(faults[:16])


def _rank_table_fault() -> str | None:
    if not (path := os.environ.get("RANK_TABLE_FILE")):
        return None
    try:
        json.loads(read_text(path, _RANK_TABLE_LIMIT))
    except OSError as error:
        return f"{path}: {error.strerror}"
    except ValueError as error:
        return f"{path} is not JSON: {error}"
    return None
