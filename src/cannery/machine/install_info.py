"""An install's release as a record, under the name that cann-cann gives it."""

from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from cannery.errors import UsageError


@dataclass(frozen=True)
class CANNInstallInfo:
    """The release, the package that states it, and where."""

    version: str
    component: Literal["toolkit", "ops"]
    path: Path

    def __post_init__(self) -> None:
        if not self.version.strip() or self.component not in ("toolkit", "ops"):
            raise UsageError(f"{self} needs a version, and a component of toolkit or ops.")
        object.__setattr__(self, "version", self.version.strip())
        object.__setattr__(self, "path", Path(self.path).expanduser().resolve())
