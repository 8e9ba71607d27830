"""Answering concurrent requests with one call of the model."""

import asyncio
from collections.abc import Callable, Sequence
from concurrent.futures import Executor
from itertools import islice
from typing import Any

MAX_BATCH, MAX_WAITING = 128, 1024


class Overloaded(Exception):
    """Too much is waiting already."""


class Batcher:
    """While `run` is busy, requests gather, and its next call takes them together."""

    def __init__(self, run: Callable[[list[Any]], Sequence[Any]], worker: Executor) -> None:
        self.run, self.worker = run, worker
        self._waiting: list[tuple[list[Any], asyncio.Future[Any]]] = []
        self._task: asyncio.Task[None] | None = None

    async def __call__(self, items: list[Any]) -> list[Any]:
        if sum(len(each) for each, _ in self._waiting) + len(items) > MAX_WAITING:
            raise Overloaded
        answer: asyncio.Future[Any] = asyncio.get_running_loop().create_future()
        self._waiting.append((items, answer))
        if self._task is None or self._task.done():
            self._task = asyncio.create_task(self._drain())
        if isinstance(outcome := await answer, Exception):
            raise outcome
        return outcome

    async def _drain(self) -> None:
        while self._waiting:
            batch = [self._waiting.pop(0)]
            while self._waiting and sum(len(items) for items, _ in batch) < MAX_BATCH:
                batch.append(self._waiting.pop(0))
            requests = [items for items, _ in batch]
            outcomes = await asyncio.wrap_future(self.worker.submit(self._answer, requests))
            for (_, answer), outcome in zip(batch, outcomes, strict=True):
                if not answer.done():
                    answer.set_result(outcome)

    def _answer(self, requests: list[list[Any]]) -> list[list[Any] | Exception]:
        try:
            results = iter(self.run([item for items in requests for item in items]))
        except Exception as error:  # alone, the request at fault gets its own error
            if len(requests) == 1:
                return [error]
            return [outcome for items in requests for outcome in self._answer([items])]
        return [list(islice(results, len(items))) for items in requests]
