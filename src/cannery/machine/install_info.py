"""An install's release as a record, under the name that cann-cann gives it."""

from dataclasses import dataclass
from pathlib import Path
from typing import Literal


@dataclass(frozen=True)
class CANNInstallInfo:
    """The release, the package that states it, and where."""

    version: str
    component: Literal["toolkit", "ops"]
    path: Path
