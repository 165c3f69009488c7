"""Compiled models that the user wants checked against this machine."""

import os
from typing import NamedTuple


class Model(NamedTuple):
    """The chip that a .om file records, if any, or the `problem` that kept it from being read."""

    path: str
    soc: str | None = None
    problem: str | None = None


def observe_model(path: str) -> Model:
    from cannery.native.om import OmError, read_om

    if os.path.exists(path) and not os.path.isfile(path):  # opening a pipe would hang
        return Model(path, problem=f"{path} is not a regular file.")
    try:
        return Model(path, read_om(path).soc)
    except OmError as error:
        return Model(path, problem=str(error))
