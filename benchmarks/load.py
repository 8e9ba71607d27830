"""Throughput, latency and memory of `mm-attr serve` under concurrent clients, on loopback.

python benchmarks/load.py KAGGLE_FOLDER model
"""

import base64
import csv
import json
import re
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from http.client import HTTPConnection
from itertools import cycle, islice
from pathlib import Path

import numpy as np
import psutil
import typer

from mm_attr.metrics.tables import markdown_table

PRODUCTS = 2000


def read_bodies(kaggle: Path) -> list[bytes]:
    with open(kaggle / "styles.csv", newline="", encoding="utf-8") as file:
        rows = list(islice(csv.DictReader(file), PRODUCTS))
    pairs = ((row["productDisplayName"], kaggle / "images" / f"{row['id']}.jpg") for row in rows)
    return [
        json.dumps(
            {"title": title, "photo": base64.b64encode(photo.read_bytes()).decode()}
        ).encode()
        for title, photo in pairs
        if photo.exists()
    ]


def client(port: int, bodies: list[bytes], deadline: float) -> list[tuple[float, int]]:
    """Post one product after another. Returns each one's seconds and status."""
    connection, results = HTTPConnection("127.0.0.1", port), []
    for body in cycle(bodies):
        if (start := time.perf_counter()) > deadline:
            break
        connection.request("POST", "/predict", body, {"Content-Type": "application/json"})
        response = connection.getresponse()
        response.read()
        results.append((time.perf_counter() - start, response.status))
    return results


def measure(
    server: int, port: int, bodies: list[bytes], clients: int, seconds: int
) -> list[object]:
    deadline, memory = time.perf_counter() + seconds, []
    with ThreadPoolExecutor(clients) as pool:
        running = [pool.submit(client, port, bodies[n::clients], deadline) for n in range(clients)]
        for _ in range(4):
            time.sleep(seconds / 4)
            memory.append(f"{psutil.Process(server).memory_info().rss / 2**20:.0f}")
    latencies, statuses = np.array([result for each in running for result in each.result()]).T
    percentiles = (f"{1000 * x:.0f}" for x in np.percentile(latencies, [50, 99]))
    errors = (statuses != 200).sum()
    return [
        clients,
        seconds,
        f"{len(statuses) / seconds:.0f}",
        *percentiles,
        errors,
        ", ".join(memory),
    ]


def main(kaggle: Path, model: Path, clients: int = 32, seconds: int = 60) -> None:
    program = [sys.executable, "-m", "mm_attr", "serve", "--model", str(model), "--port", "0"]
    with subprocess.Popen(program, stderr=subprocess.PIPE, text=True) as server:
        try:
            announced = (re.search(r"Serving on .*:(\d+)", line) for line in server.stderr or [])
            port, bodies = int(next(filter(None, announced))[1]), read_bodies(kaggle)
            runs = ((1, seconds // 4), (clients, seconds))
            rows = [measure(server.pid, port, bodies, *run) for run in runs]
        finally:
            server.terminate()
    header = ["Clients", "Seconds", "Requests a second", "p50 ms", "p99 ms", "Errors"]
    print(markdown_table([*header, "MB after each quarter"], rows))


if __name__ == "__main__":
    typer.run(main)
