"""Read the machine's files in the background, while its devices are being asked."""

import threading
import time
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from cannery.errors import CanneryError
from cannery.machine.driver import Driver
from cannery.machine.inspection.access import observe_access
from cannery.machine.inspection.contents import observe_contents
from cannery.machine.inspection.interpreter import find_interpreter
from cannery.machine.inspection.linkage import observe_linkages
from cannery.machine.inspection.models import observe_model
from cannery.machine.inspection.network import observe_network
from cannery.machine.inspection.python import observe_python
from cannery.machine.inspection.wiring import observe_wiring
from cannery.machine.toolkits import Nnal, Toolkit

_INTERPRETER_SHARE, _SHARE = 0.5, 0.9
"""The part of the time that another interpreter may take to answer, and all the reading."""


class Blind(NamedTuple):
    """A field of the snapshot that could not be observed."""

    field: str
    reason: str


class Inspection:
    """Runs from the start of a `with` block, whose end waits for it until the deadline.

    A read from a dead network mount never returns, so it happens in a thread that can be left.
    """

    def __init__(
        self,
        toolkits: Sequence[Toolkit],
        nnal: Sequence[Nnal],
        driver: Driver | None,
        python: str | None,
        models: Sequence[str],
        deadline: float,
    ) -> None:
        toolkit = toolkits[0] if toolkits else None
        seconds = deadline - time.monotonic()
        self._deadline = deadline - (1 - _SHARE) * seconds
        self._seen: dict[str, Any] = {}
        self._failures: dict[str, str] = {}
        self._steps: dict[str, Callable[[], object]] = {
            "access": observe_access,
            "network": observe_network,
            "wiring": lambda: observe_wiring(toolkit, driver),
            "contents": lambda: toolkit and observe_contents(toolkit),
            "models": lambda: tuple(map(observe_model, models)),
            "python": lambda: observe_python(
                find_interpreter(python, _INTERPRETER_SHARE * seconds), toolkit
            ),
            "linkages": lambda: observe_linkages(
                self._seen.get("python"), toolkits, nnal, driver, self._deadline
            ),
        }
        self._thread = threading.Thread(target=self._run, name="cannery-inspection", daemon=True)

    def __enter__(self) -> None:
        try:
            self._thread.start()
        except RuntimeError:  # a container can be out of threads
            self._run()

    def __exit__(self, error_type: object, *details: object) -> None:
        if error_type is None and self._thread.is_alive():
            self._thread.join(max(0, self._deadline - time.monotonic()))

    def results(self) -> dict[str, Any]:
        """The snapshot's fields by name."""
        seen, late = dict(self._seen), "the time ran out"
        unseen = (field for field in self._steps if field not in seen)
        return {**seen, "blind": tuple(Blind(f, self._failures.get(f, late)) for f in unseen)}

    def _run(self) -> None:
        for field, step in self._steps.items():
            try:
                if time.monotonic() < self._deadline:
                    self._seen[field] = step()
            except TimeoutError:
                continue
            except Exception as error:
                reason = str(error) if isinstance(error, CanneryError) else repr(error)
                self._failures[field] = reason[:600]
