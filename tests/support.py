"""Small builders that several test files share."""

import csv
import threading
from contextlib import contextmanager
from http.server import ThreadingHTTPServer

import torch
from datasets import Dataset

from mm_attr.data.products import product_features
from mm_attr.schema import Attribute, Nesting, Schema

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
