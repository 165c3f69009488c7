"""Run concurrent calls as one batch.

There is no timer. A call that finds the graph idle runs at once, on its own thread. Calls that
arrive meanwhile queue up, and the thread of the oldest runs the next batch. Where that call has no
thread to spare, as in an event loop, a worker runs batches until none is left.
"""

from __future__ import annotations

import threading
from collections import deque
from concurrent.futures import Future
from queue import SimpleQueue
from typing import TYPE_CHECKING, NamedTuple

from cannery.graph.errors import QueueFullError
from cannery.graph.rows import RowRunner, count_rows, join_rows, take_rows
from cannery.graph.signature import Shape

if TYPE_CHECKING:
    from cannery.graph.dtypes import Arrays

    # Brings a waiting thread its outputs, its error, or None when it is to run the next batch.
    _Mailbox = SimpleQueue[Arrays | Exception | None]


class _Request(NamedTuple):
    feeds: Arrays
    rows: int
    row_shapes: dict[str, Shape]
    reply: _Mailbox | Future[Arrays]

    def begin(self) -> bool:
        """Whether the caller still wants an answer. From now on it cannot cancel."""
        return isinstance(self.reply, SimpleQueue) or self.reply.set_running_or_notify_cancel()

    def answer(self, outcome: Arrays | Exception) -> None:
        if isinstance(self.reply, SimpleQueue):
            self.reply.put(outcome)
        elif isinstance(outcome, Exception):
            self.reply.set_exception(outcome)
        else:
            self.reply.set_result(outcome)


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
            idle, self._busy = not self._busy, True
        if not idle:
            return self._run_in_turn(feeds)
        try:
            return self.rows.run(feeds)
        finally:
            with self._lock:
                self._hand_over()

    def submit(self, feeds: Arrays) -> Future[Arrays]:
        """Queue a call without blocking, for an event loop."""
        future: Future[Arrays] = Future()
        self._enqueue(feeds, future)
        return future

    def drain(self) -> None:
        """Wait until every accepted call has its answer."""
        with self._idle:
            self._idle.wait_for(lambda: not self._busy)

    def _run_in_turn(self, feeds: Arrays) -> Arrays:
        if threading.current_thread() is threading.main_thread():
            # A signal may end its wait at any moment, so no other call may depend on it.
            return self.submit(feeds).result()
        mailbox: _Mailbox = SimpleQueue()
        self._enqueue(feeds, mailbox)
        while (outcome := mailbox.get()) is None:
            try:
                self._run_batch()
            finally:
                with self._lock:
                    self._hand_over()
        if isinstance(outcome, Exception):
            raise outcome
        return outcome

    def _enqueue(self, feeds: Arrays, reply: _Mailbox | Future[Arrays]) -> None:
        row_shapes = {name: array.shape[1:] for name, array in feeds.items()}
        with self._lock:
            if len(self._queue) >= self._max_queue:
                raise QueueFullError(
                    f"{self._max_queue} calls are already waiting. "
                    "Try again later, or raise max_queue."
                )
            self._queue.append(_Request(feeds, count_rows(feeds), row_shapes, reply))
            if not self._busy:
                self._hand_over()

    def _hand_over(self) -> None:
        """With the lock held: pass the graph to whoever is to run the next batch, if anyone."""
        self._busy = False
        if not self._queue:
            self._idle.notify_all()
            return
        if isinstance(oldest := self._queue[0].reply, SimpleQueue):
            oldest.put(None)
        else:
            threading.Thread(target=self._work, name="cannery-batcher", daemon=True).start()
        self._busy = True

    def _work(self) -> None:
        while True:
            self._run_batch()
            with self._lock:
                if not self._queue:
                    self._hand_over()
                    return

    def _run_batch(self) -> None:
        with self._lock:
            batch = self._take_batch()
        self._answer([request for request in batch if request.begin()])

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
                batch[0].answer(self.rows.run(batch[0].feeds))
            except Exception as error:
                batch[0].answer(error)

    def _answer_together(self, batch: list[_Request]) -> None:
        try:
            outputs, start, shares = self.rows.run(join_rows([r.feeds for r in batch])), 0, []
            for request in batch:
                shares.append(take_rows(outputs, start, start + request.rows))
                start += request.rows
        except Exception:
            shares = []
        for request, share in zip(batch, shares, strict=False):
            request.answer(share)
        if not shares:  # halve the batch until the bad calls stand alone
            self._answer(batch[: len(batch) // 2])
            self._answer(batch[len(batch) // 2 :])
