"""A few made-up lines in each format of Shopify's taxonomy, as a folder or from a stand-in."""

import gzip
import json
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler

from support import loopback_server

from mm_attr.catalogue.taxonomies import releases

# Each category's English and Spanish path, attributes, and Google's id for it.
CATEGORIES = {
    "w": ("Wear", "Ropa", [], 1),
    "w-1": ("Wear > Tops", "Ropa > Camisas", ["color", "fabric", "size"], 2),
    "w-1-1": ("Wear > Tops > Polos", "Ropa > Camisas > Polos", ["fabric", "lining/trim"], 2),
    "w-2": ("Wear > Hats, Caps", "Ropa > Sombreros", ["pattern"], 3),
    "na": ("Uncategorized", "Sin categoría", [], None),
}
GOOGLE = {1: "Apparel", 2: "Apparel > Shirts", 3: "Apparel > Headwear"}
ATTRIBUTES = {
    ("color", "Color", "Color"): {1: ("White", "Blanco"), 2: ("Navy blue", "Azul marino")},
    ("pattern", "Pattern", "Estampado"): {3: ("Dots", "Lunares")},
    ("fabric", "Fabric", "Tejido"): {4: ("Cotton", "Algodón"), 5: ("Wool", "Lana")},
    ("size", "Size", "Talla"): {6: ("Small (S)", "Pequeña (S)"), 7: ("Large (L)", "Grande (L)")},
}
GID = "gid://shopify/Taxonomy"
GOOGLE_FILES = "data/integrations/google/2021-09-21"


def _handle(name):
    return name.replace("/", "-")


def _files():
    files = {}
    for n, language in enumerate(("en", "es")):
        lines = {
            "categories": [f"{GID}Category/{id_:6} : {c[n]}" for id_, c in CATEGORIES.items()],
            "attributes": [f"{GID}Attribute/{i} : {a[n + 1]}" for i, a in enumerate(ATTRIBUTES)],
            "attribute_values": [
                f"{GID}Value/{id_} : {names[n]} [{attribute[n + 1]}]"
                for attribute, values in ATTRIBUTES.items()
                for id_, names in values.items()
            ],
        }
        for name, each in lines.items():
            files[f"dist/{language}/{name}.txt"] = "\n".join(["# Shopify", "", *each, ""])
    lining = [{"name": "Lining/Trim", "handle": "lining-trim"}]
    attributes = [
        {
            "name": name,
            "handle": handle,
            "extended_attributes": lining if handle == "fabric" else [],
            "values": [{"id": f"{GID}Value/{i}", "name": v[0]} for i, v in values.items()],
        }
        for (handle, name, _), values in ATTRIBUTES.items()
    ]
    files["dist/en/attributes.json"] = json.dumps({"attributes": attributes})
    categories = [
        {
            "id": f"{GID}Category/{id_}",
            "full_name": path,
            "attributes": [{"id": "0", "handle": _handle(name)} for name in names],
            "children": [{"id": "0", "name": "A child"}],
        }
        for id_, (path, _, names, _) in CATEGORIES.items()
    ]
    files["dist/en/categories.json"] = json.dumps({"verticals": [{"categories": categories}]})
    files["data/attributes.yml"] = (
        "---\nbase_attributes:\n"
        + "".join(f"- friendly_id: {key}\n  handle: {key}\n" for key, _, _ in ATTRIBUTES)
        + "extended_attributes:\n- friendly_id: lining/trim\n  handle: lining-trim\n"
    )
    files["data/categories/w_wear.yml"] = "---\n" + "".join(
        f"- id: {id_}\n  attributes: [{', '.join(c[2])}]\n" for id_, c in CATEGORIES.items()
    )
    files[f"{GOOGLE_FILES}/full_names.yml"] = "---\n" + "".join(
        f"- id: {id_}\n  full_name: {path}\n" for id_, path in GOOGLE.items()
    )
    files[f"{GOOGLE_FILES}/mappings/from_shopify.yml"] = "---\nrules:\n" + "".join(
        f"- input:\n    product_category_id: {id_}\n"
        f"  output:\n    product_category_id:\n    - '{c[3]}'\n"
        for id_, c in CATEGORIES.items()
        if c[3]
    )
    return files


FILES = _files()
SERVED = {
    "/assets/categories.en.txt.gz": "dist/en/categories.txt",
    "/assets/categories.en.json.gz": "dist/en/categories.json",
    "/assets/attributes.en.json.gz": "dist/en/attributes.json",
    "/assets/categories.es.txt.gz": "dist/es/categories.txt",
    "/assets/attributes.es.txt.gz": "dist/es/attributes.txt",
    "/assets/attribute_values.es.txt.gz": "dist/es/attribute_values.txt",
}
PAGES = {
    **{url: gzip.compress(FILES[name].encode()) for url, name in SERVED.items()},
    **{f"/sources/{name}": text.encode() for name, text in FILES.items() if GOOGLE_FILES in name},
    "/google": b"# Google_Product_Taxonomy_Version: 1\n1 - Apparel\n2 - Apparel > Shirts\n",
}


def write_copy(folder):
    for name, text in FILES.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        is_in_lfs = name == "dist/en/categories.json"
        (folder / name).write_text("version git-lfs" if is_in_lfs else text, encoding="utf-8")
    return folder


class _Makers(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.requests.append(self.path)
        self.send_response(200)
        self.end_headers()
        self.wfile.write(self.server.pages.get(self.path, b"<html>Log in to the network</html>"))


@contextmanager
def makers(monkeypatch, cache):
    """Stand in for GitHub and Google, with an empty cache. The server's `pages` can be changed."""
    with loopback_server(_Makers) as server:
        server.pages = dict(PAGES)
        monkeypatch.setattr(releases, "SHOPIFY_ASSETS", f"{server.url}/assets")
        monkeypatch.setattr(releases, "SHOPIFY_SOURCES", f"{server.url}/sources")
        monkeypatch.setattr(releases, "GOOGLE", f"{server.url}/google")
        monkeypatch.setattr(releases.constants, "HF_HUB_OFFLINE", False)
        monkeypatch.setattr(releases.constants, "HF_ASSETS_CACHE", str(cache))
        yield server
