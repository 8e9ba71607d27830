"""Small builders that several test files share."""

import csv
import html
import os
import re
import socket
import subprocess
import sys
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import torch
from datasets import Dataset

from mm_attr import fill, index_catalogue
from mm_attr.catalogue.dataset import product_features
from mm_attr.schema.chain import Attribute, Nesting, Schema
from mm_attr.workflows.demo import drawings

ROOT = Path(__file__).parents[1]
FIXTURES = Path(__file__).with_name("fixtures")
HOSTILE = "=cmd() <script>alert(1)</script> <img src=x onerror=alert(2)> dress"
TINY = {"hidden_size": 32, "readout_size": 64, "dropout": 0.05}

SCHEMA = Schema(
    [
        Attribute("category", ["Shoes", "Tops"]),
        Attribute("colour", ["Cream", "Red"]),
        Attribute("type", ["Boot", "Cream", "Shirt", "Vest"]),
    ],
    [
        Nesting(
            "category",
            "type",
            [["Shoes", "Boot"], ["Shoes", "Cream"], ["Tops", "Shirt"], ["Tops", "Vest"]],
        )
    ],
)
PATHS = Schema(
    [
        Attribute(
            "path",
            ["Men", "Men > Shoes", "Men > Shoes > Boots", "Women", "Women > Shoes"],
            is_path=True,
        )
    ]
)


def labelled(rows, path=None):
    """A dataset of products with these labels and nothing else."""
    features = product_features([name for name in rows[0] if name != path], path)
    products = [
        {"id": str(number), "text": "", "image": None, "labels": row}
        for number, row in enumerate(rows)
    ]
    return Dataset.from_list(products, features)


def random_inputs(batch=3, length=5):
    torch.manual_seed(1)
    return {
        "input_ids": torch.randint(2, 20, (batch, length)),
        "pixel_values": torch.rand(batch, 3, 32, 32),
    }


def read_rows(path, **options):
    with open(path, newline="", encoding="utf-8") as file:
        return list(csv.reader(file, **options))


def read_products(path):
    header, *rows = read_rows(path)
    return [dict(zip(header, row, strict=True)) for row in rows]


def write_rows(path, rows, **options):
    with open(path, "w", newline="", encoding="utf-8") as file:
        csv.writer(file, **options).writerows(rows)
    return path


class BlankPage(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.requests.append(self.path)
        self.send_response(200)
        self.send_header("Content-Type", "text/html")
        self.end_headers()


@contextmanager
def loopback_server(handler):
    server = ThreadingHTTPServer(("127.0.0.1", 0), handler)
    server.url = f"http://127.0.0.1:{server.server_port}"
    server.requests = []
    threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
    try:
        yield server
    finally:
        server.shutdown()
        server.server_close()


def launch_two(*arguments, cwd=None, **environment):
    """Runs `accelerate launch` with two CPU processes that meet on loopback."""
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    launch = [
        sys.executable,
        "-m",
        "accelerate.commands.launch",
        "--multi_gpu",
        "--num_processes=2",
    ]
    launch += ["--main_process_ip=127.0.0.1", f"--main_process_port={port}"]
    environment |= {"ACCELERATE_USE_CPU": "true", "GLOO_SOCKET_IFNAME": socket.if_indextoname(1)}
    result = subprocess.run(
        [*launch, *arguments],
        cwd=cwd,
        env=os.environ | environment,
        capture_output=True,
        text=True,
        timeout=600,
    )
    assert result.returncode == 0, result.stderr[-3000:]
    return result


@contextmanager
def served(*options):
    """Runs `mm-attr serve` on a free loopback port. Yields its address and its process."""
    command = [sys.executable, "-m", "mm_attr", "serve", "--port", "0", *map(str, options)]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        try:
            printed = ""
            while not (address := re.search(r"Serving on (\S+)", printed)):
                line = process.stderr.readline()
                assert line, printed
                printed += line
            threading.Thread(target=process.stderr.read, daemon=True).start()
            yield address[1], process
        finally:
            process.kill()


def draw_shop(folder):
    """Fills and indexes a small catalogue with the saved models. Returns the options to serve it.

    Its first product has hostile text, and no cell is sure enough to be filled.
    """
    saved = FIXTURES / "format-1"
    header, *rows = read_rows(drawings.draw_catalogue(folder, products=40, seed=2))
    # Markup in a cell is dropped on reading, so this is how a title comes to show some.
    rows[0] = ["=cmd()", html.escape(HOSTILE), rows[0][2], "", "", "", ""]
    catalogue = write_rows(folder / "catalogue.csv", [header, *rows])
    fill(catalogue, saved / "model", folder / "filled.csv", precision=0.9999)
    index_catalogue(catalogue, saved / "index" / "model", folder / "index")
    review = folder / "filled.review.csv"
    return ["--model", saved / "model", "--index", folder / "index", "--review", review]
