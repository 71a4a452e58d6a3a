"""`gemrec serve` on one core, with its log on: beside `feed`, with more campaigns, and overloaded.

The clients are in this process, and all load stays on loopback.
"""

import asyncio
import json
import re
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from itertools import cycle, islice
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import psutil

import gemrec
from benchmarks.measuring import cpu_seconds
from gemrec.files import write_json
from gemrec.server.day.arrivals import held_out_users

N, CLIENTS, FLOOD = 20, 16, 1000
CAMPAIGNS, BIDS_EACH = 100, 25
ROUNDS, FEEDS, ALONE, TOGETHER, LONG_RUN = 10, 5, 100, 400, 100_000


@dataclass
class Load:
    """What some requests cost the server, and how long each waited, by status."""

    cpu: float = 0.0
    wall: float = 0.0
    waits: dict[int, list[float]] = field(default_factory=dict)

    @property
    def each(self) -> float:
        return self.cpu / len(self.waits[200])

    def latency(self, status: int = 200) -> str:
        p50, p99 = 1000 * np.percentile(self.waits[status], [50, 99])
        return f"p50 {p50:.1f} ms, p99 {p99:.1f} ms"

    def __str__(self) -> str:
        rate = len(self.waits[200]) / self.wall
        return f"{1000 * self.each:.2f} ms of CPU, {rate:.0f} a second, {self.latency()}"


@dataclass
class Server:
    process: psutil.Process
    port: int
    bodies: Iterator[bytes]

    def ask(self, count: int, clients: int, load: Load) -> Load:
        """Each client sends its next request when the last is answered."""
        bodies = islice(self.bodies, count)

        async def client() -> None:
            reader, writer = await asyncio.open_connection("127.0.0.1", self.port)
            for body in bodies:
                sent = time.perf_counter()
                head = b"POST /v1/screens HTTP/1.1\r\nHost: 127.0.0.1\r\nContent-Length: %d\r\n\r\n"
                writer.write(head % len(body) + body)
                answer = await reader.readuntil(b"\r\n\r\n")
                await reader.readexactly(int(re.findall(rb"content-length: (\d+)", answer)[0]))
                load.waits.setdefault(int(answer[9:12]), []).append(time.perf_counter() - sent)
            writer.close()

        async def everyone() -> None:
            await asyncio.gather(*(client() for _ in range(clients)))

        cpu, wall = sum(self.process.cpu_times()[:2]), time.perf_counter()
        asyncio.run(everyone())
        load.cpu += sum(self.process.cpu_times()[:2]) - cpu
        load.wall += time.perf_counter() - wall
        return load


def main(run: Path) -> None:
    model = gemrec.load(run)
    users = held_out_users(run / "interactions.parquet", 20_000, 0)
    histories = [[event.item_id for event in history] for history, _ in users]
    book, feeds, some = model.bid_book(model.bids), [], cycle(histories)
    alone, together, crowded, crowded_alone = Load(), Load(), Load(), Load()
    with _serving(run, model, histories, CAMPAIGNS) as server:
        with _serving(run, model, histories, 10 * CAMPAIGNS) as larger:
            for _ in range(ROUNDS):  # in turns, so that all meet the same noise
                feeds += [cpu_seconds(model.feed, next(some), N, book) for _ in range(FEEDS)]
                for one, loads in ((server, (alone, together)), (larger, (crowded_alone, crowded))):
                    one.ask(ALONE, 1, loads[0])
                    one.ask(TOGETHER, CLIENTS, loads[1])
        feed = float(np.mean(feeds))
        print(f"A feed of {N} in process: {1000 * feed:.0f} ms of CPU")
        print(f"A screen of {N} over HTTP, under {CAMPAIGNS} campaigns of {BIDS_EACH} bids:")
        print(f"  one client: {alone}: 1/{feed / alone.each:.0f} of a feed")
        print(f"  {CLIENTS} clients: {together}: 1/{feed / together.each:.0f} of a feed")
        print(f"Under {10 * CAMPAIGNS:,} campaigns:")
        print(f"  one client: {crowded_alone}: {crowded_alone.each / alone.each:.2f}×")
        print(f"  {CLIENTS} clients: {crowded}: {crowded.each / together.each:.2f}×", flush=True)

        sizes = []
        for _ in range(5):
            assert server.ask(LONG_RUN // 5, CLIENTS, Load()).waits.keys() == {200}
            sizes.append(f"{server.process.memory_info().rss / 1e6:.0f}")
        print(
            f"Memory after each {LONG_RUN // 5:,} of {LONG_RUN:,} requests: {', '.join(sizes)} MB"
        )

        flood = server.ask(10 * FLOOD, FLOOD, Load())
        print(f"{FLOOD:,} clients that never pause:")
        for status, waits in sorted(flood.waits.items()):
            print(f"  {status}: {len(waits):,} requests, {flood.latency(status)}")
        print(f"  afterwards, one client: {server.ask(ALONE, 1, Load())}")


@contextmanager
def _serving(
    run: Path, model: gemrec.Recommender, histories: list[list[str]], count: int
) -> Iterator[Server]:
    random, amounts = np.random.default_rng(0), list(model.bids.values())
    ids = np.array(model.catalogue.ids)
    campaigns = {
        f"c{number}": {
            "advertiser": f"a{number}",
            "daily_budget": 1000.0,
            "bids": {item: random.choice(amounts) for item in random.choice(ids, BIDS_EACH)},
        }
        for number in range(count)
    }
    bodies = [
        json.dumps({"history": history, "n": N, "user_id": f"u{user}"}).encode()
        for user, history in enumerate(histories)
    ]
    with TemporaryDirectory() as scratch:
        write_json(file := Path(scratch, "campaigns.json"), campaigns)
        options = f"--model={run}", f"--state={scratch}", f"--campaigns={file}", "--port=0"
        command = [sys.executable, "-m", "gemrec", "serve", *options, "--randomise=0.02"]
        with psutil.Popen(command, stderr=subprocess.PIPE, text=True) as process:
            try:
                if hasattr(process, "cpu_affinity"):
                    process.cpu_affinity(process.cpu_affinity()[-1:])
                ready = next(line for line in process.stderr if "Serving" in line)
                port = int(re.findall(r"127\.0\.0\.1:(\d+)", ready)[0])
                while not any(one.status == "LISTEN" for one in process.net_connections()):
                    time.sleep(0.1)
                server = Server(process, port, cycle(bodies))
                server.ask(TOGETHER, CLIENTS, Load())
                yield server
            finally:
                process.terminate()
