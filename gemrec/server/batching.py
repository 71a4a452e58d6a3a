"""Hand concurrent requests to one worker together. None waits for a batch to fill."""

import asyncio
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Generic, TypeVar

Asked = TypeVar("Asked")
Answer = TypeVar("Answer")

BATCH = 64


class Batcher(Generic[Asked, Answer]):
    """`work` gives an answer or an exception for each request, and runs on its own thread."""

    def __init__(self, work: Callable[[list[Asked]], Sequence[Answer | Exception]]) -> None:
        self._work = work
        self._thread = ThreadPoolExecutor(1, "gemrec-screens")
        self._waiting: list[tuple[Asked, asyncio.Future[Answer]]] = []
        self._draining: asyncio.Task[None] | None = None

    async def ask(self, request: Asked) -> Answer:
        answer: asyncio.Future[Answer] = asyncio.get_running_loop().create_future()
        self._waiting.append((request, answer))
        if self._draining is None or self._draining.done():
            self._draining = asyncio.create_task(self._drain())
        return await answer

    async def _drain(self) -> None:
        while self._waiting:
            batch, self._waiting = self._waiting[:BATCH], self._waiting[BATCH:]
            work = self._thread.submit(self._work, [request for request, _ in batch])
            try:
                results = await asyncio.wrap_future(work)
            except Exception as error:
                results = [error] * len(batch)
            for (_, answer), result in zip(batch, results, strict=True):
                if answer.cancelled():
                    continue
                if isinstance(result, Exception):
                    answer.set_exception(result)
                else:
                    answer.set_result(result)
