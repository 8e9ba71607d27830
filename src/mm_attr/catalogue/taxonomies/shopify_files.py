"""Parsing the files of Shopify's taxonomy into plain data, once for each content."""

import hashlib
import json
import re
from collections import defaultdict
from collections.abc import Callable
from contextlib import suppress
from functools import lru_cache
from typing import Any

import yaml

from mm_attr.catalogue.caches import cache_folder, cached_file, keep
from mm_attr.catalogue.taxonomies.releases import text_of
from mm_attr.catalogue.taxonomies.tree import short_id
from mm_attr.errors import InputError

PARSED_VERSION = 1  # raised whenever a parser's result changes
NAMED_ID = re.compile(r"^gid://\S+/(\S+) +: (.*\S)", re.MULTILINE)


@lru_cache(maxsize=16)
def parsed(parser: Callable[..., Any], *files: bytes) -> Any:
    """Return a parser's result from the cache, as the YAML and the largest JSON take seconds."""
    digests = [hashlib.sha256(content).hexdigest() for content in files]
    identity = repr([PARSED_VERSION, parser.__name__, digests]).encode()
    file = cached_file(cache_folder("taxonomies"), identity)
    with suppress(OSError, ValueError):
        return json.loads(file.read_bytes())
    result = parser(*map(text_of, files))
    with suppress(InputError):  # a home that is read-only costs time and no more
        keep(file, json.dumps(result).encode())
    return result


def _yaml(text: str) -> Any:
    """Every scalar stays text, so that the category `no` is not False."""
    try:
        return yaml.load(text, getattr(yaml, "CBaseLoader", yaml.BaseLoader))
    except yaml.YAMLError as error:
        raise ValueError("a YAML file is damaged") from error


def names_by_id(txt: str) -> dict[str, str]:
    return dict(NAMED_ID.findall(txt))


def value_names(attribute_values_txt: str) -> dict[str, str]:
    """A line ends in its attribute's name: `Black [Color]`."""
    return {id_: text.rsplit(" [", 1)[0] for id_, text in NAMED_ID.findall(attribute_values_txt)}


def attribute_values(attributes_json: str) -> dict[str, Any]:
    """Return the `values` of each base attribute, and the name and base of every attribute."""
    values, names = {}, {}
    for base in json.loads(attributes_json)["attributes"]:
        values[base["handle"]] = {short_id(v["id"]): v["name"] for v in base["values"]}
        for each in (base, *base.get("extended_attributes", ())):
            names[each["handle"]] = [each["name"], base["handle"]]
    return {"values": values, "names": names}


def categories_in_json(categories_json: str) -> dict[str, list[str]]:
    """Return the categories that have each attribute."""
    found = defaultdict(list)

    def note(item: dict[str, Any]) -> Any:
        # Keeping only handles spares the memory that 80 MB of objects would take.
        if "attributes" in item and "full_name" in item:
            for handle in item["attributes"]:
                found[handle].append(short_id(item["id"]))
        return item.get("handle")

    json.loads(categories_json, object_hook=note)
    return found


def categories_in_yaml(attributes_yml: str, *verticals: str) -> dict[str, list[str]]:
    """Return the same as `categories_in_json`, from the repository's source files."""
    kinds, found = _yaml(attributes_yml).values(), defaultdict(list)
    handles = {each["friendly_id"]: each["handle"] for kind in kinds for each in kind}
    for category in (category for vertical in verticals for category in _yaml(vertical)):
        for name in category.get("attributes") or ():
            found[handles[name]].append(category["id"])
    return found


def google_lines(full_names_yml: str) -> list[str]:
    return [f"{node['id']} - {node['full_name']}" for node in _yaml(full_names_yml)]


def google_ids(from_shopify_yml: str) -> dict[str, str]:
    """Return the id of Google's category for each of Shopify's."""
    key, rules = "product_category_id", _yaml(from_shopify_yml)["rules"]
    return {rule["input"][key]: rule["output"][key][0] for rule in rules}
