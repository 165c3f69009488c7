"""Run concurrent calls as one batch.

There is no timer. A call that finds the graph idle runs at once, on its own thread. Calls that
arrive meanwhile queue up, and a worker runs them in batches until none is left.
"""

from __future__ import annotations

import threading
from collections import deque
from concurrent.futures import Future
from typing import TYPE_CHECKING, NamedTuple

from cannery.graph.errors import QueueFullError
from cannery.graph.rows import RowRunner, count_rows, join_rows, take_rows
from cannery.graph.signature import Shape

if TYPE_CHECKING:
    from cannery.graph.dtypes import Arrays


class _Request(NamedTuple):
    feeds: Arrays
    rows: int
    row_shapes: dict[str, Shape]
    future: Future[Arrays]


class Batcher:
    def __init__(self, rows: RowRunner, max_queue: int) -> None:
        self.rows = rows
        self._max_queue = max_queue
        self._lock = threading.Lock()
        self._idle = threading.Condition(self._lock)
        self._queue: deque[_Request] = deque()
        self._busy = False

    def run(self, feeds: Arrays) -> Arrays:
        with self._lock:
            future = self._enqueue(feeds) if self._busy else None
            self._busy = True
        if future:
            return future.result()
        try:
            return self.rows.run(feeds)
        finally:
            with self._lock:
                self._hand_over()

    def submit(self, feeds: Arrays) -> Future[Arrays]:
        """Queue a call without blocking, for an event loop."""
        with self._lock:
            future = self._enqueue(feeds)
            if not self._busy:
                self._hand_over()
        return future

    def drain(self) -> None:
        """Wait until every accepted call has its answer."""
        with self._idle:
            self._idle.wait_for(lambda: not self._busy)

    def _enqueue(self, feeds: Arrays) -> Future[Arrays]:
        if len(self._queue) >= self._max_queue:
            raise QueueFullError(
                f"{self._max_queue} calls are already waiting. Try again later, or raise max_queue."
            )
        row_shapes = {name: array.shape[1:] for name, array in feeds.items()}
        self._queue.append(_Request(feeds, count_rows(feeds), row_shapes, Future()))
        return self._queue[-1].future

    def _hand_over(self) -> None:
        """With the lock held: pass the graph to a worker if calls are waiting."""
        self._busy = False
        if self._queue:
            threading.Thread(target=self._work, name="cannery-batcher", daemon=True).start()
            self._busy = True
        else:
            self._idle.notify_all()

    def _work(self) -> None:
        while True:
            with self._lock:
                if not self._queue:
                    self._hand_over()
                    return
                batch = self._take_batch()
            self._answer([r for r in batch if r.future.set_running_or_notify_cancel()])

    def _take_batch(self) -> list[_Request]:
        """The oldest call, so that none starves, and the later ones that fit beside it."""
        batch, passed = [self._queue.popleft()], []
        room = self.rows.capacity(batch[0].feeds) - batch[0].rows
        while self._queue and room > 0:
            request = self._queue.popleft()
            if request.rows <= room and request.row_shapes == batch[0].row_shapes:
                batch.append(request)
                room -= request.rows
            else:
                passed.append(request)
        self._queue.extendleft(reversed(passed))
        return batch

    def _answer(self, batch: list[_Request]) -> None:
        if len(batch) > 1:
            self._answer_together(batch)
        elif batch:
            try:
                batch[0].future.set_result(self.rows.run(batch[0].feeds))
            except Exception as error:
                batch[0].future.set_exception(error)

    def _answer_together(self, batch: list[_Request]) -> None:
        try:
            outputs, start, shares = self.rows.run(join_rows([r.feeds for r in batch])), 0, []
            for request in batch:
                shares.append(take_rows(outputs, start, start + request.rows))
                start += request.rows
        except Exception:
            shares = []
        for request, share in zip(batch, shares, strict=False):
            request.future.set_result(share)
        if not shares:  # halve the batch until the bad calls stand alone
            self._answer(batch[: len(batch) // 2])
            self._answer(batch[len(batch) // 2 :])
