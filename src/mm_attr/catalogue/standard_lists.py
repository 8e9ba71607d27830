"""The value lists of a catalogue: its user's, its taxonomy's and its platform's together."""

import re
from collections import Counter
from collections.abc import Iterable, Mapping

from mm_attr.catalogue.labels import LabelColumns
from mm_attr.catalogue.shops.metafields import as_handle, handle_of, short_name, standard_key
from mm_attr.catalogue.taxonomies.source import StandardAttribute, TaxonomySource
from mm_attr.catalogue.value_lists import ValueList, ValueLists, path_list
from mm_attr.schema.values import PATH_SEPARATOR, fold

IN_BRACKETS = re.compile(r"\((.+)\)$")
REPEAT_NUMBER = re.compile(r"(?<=\D)-\d$")  # a store's second entry called Gold is gold-1
UMLAUTS = str.maketrans({"ä": "ae", "ö": "oe", "ü": "ue"})
SIZE = "size"  # stores call the taxonomy's Small (S) just s
UNKNOWN = StandardAttribute("", {}, ())


def catalogue_lists(labels: LabelColumns, given: ValueLists) -> ValueLists:
    """Return what is known of each attribute. The `given` lists outrank the others."""
    lists, taxonomy, paths = dict(given), labels.taxonomy, labels.paths
    if labels.path and paths and paths.taxonomy and taxonomy:
        described = given.get(labels.path)
        lists[labels.path] = path_list(taxonomy, paths.taxonomy, described, paths.max_depth)
    for name, field in labels.columns.items():
        if field.allowed and name not in given and _mostly_in(labels.seen[name], field.allowed):
            lists[name] = ValueList(dict(field.allowed))
    lists |= _metafield_lists(labels, given)
    for listed in lists.values():  # Shopify's taxonomy has a node for "no category"
        listed.meanings = {v: m for v, m in listed.meanings.items() if labels.is_value(v)}
        listed.names = {v: names for v, names in listed.names.items() if v in listed.meanings}
    return {name: listed for name, listed in lists.items() if listed.meanings}


def _mostly_in(seen: Counter[str], allowed: Mapping[str, str]) -> bool:
    """A feed in its own language keeps its own words."""
    return 2 * sum(n for value, n in seen.items() if fold(value) in allowed) >= seen.total()


def _metafield_lists(labels: LabelColumns, given: ValueLists) -> ValueLists:
    keys = {name: field.standard for name, field in labels.columns.items() if field.standard}
    taxonomy = labels.taxonomy if keys else None
    attributes = taxonomy.attributes if taxonomy else {}
    columns = (column for column in labels.shop.table.header if short_name(column) != column)
    called = {key: short_name(column) for column in columns if (key := standard_key(column))}
    translated = taxonomy.translated_values(called) if taxonomy and attributes else {}
    entries = {
        name: _Entries(key, attributes.get(key, UNKNOWN), translated) for name, key in keys.items()
    }
    # A store makes handles in the language of its admin pages, which may not be its products'.
    votes = sum(entries[name].language_votes(labels.seen[name]) for name in keys)
    lists = {}
    for name, key in keys.items():
        if name in given:
            meanings = {as_handle(value): text for value, text in given[name].meanings.items()}
            lists[name] = ValueList(meanings, {h: entries[name].names_of(h) for h in meanings})
        else:
            names = entries[name].all_names(sorted(labels.seen[name]), votes > 0)
            lists[name] = ValueList(dict.fromkeys(names, ""), names, is_closed=False)
        if taxonomy and key in attributes:
            lists[name].applies = _applies(labels, taxonomy, attributes[key])
    return lists


def _applies(
    labels: LabelColumns, taxonomy: TaxonomySource, attribute: StandardAttribute
) -> set[str] | None:
    paths = labels.paths
    if not (paths and paths.taxonomy is taxonomy.own and attribute.categories):
        return None
    nodes = filter(None, map(taxonomy.own.by_id, attribute.categories))
    return {PATH_SEPARATOR.join(node[: paths.max_depth]) for node in nodes}


class _Entries:
    """One attribute's values in the taxonomy, and the handles that a store may have for them."""

    def __init__(
        self, key: str, attribute: StandardAttribute, translated: Mapping[str, str]
    ) -> None:
        self.key = key
        self.names = {
            id_: list(dict.fromkeys([name, translated.get(id_, name)]))
            for id_, name in attribute.values.items()
        }
        self.ids: dict[str, str] = {}
        for spell in (self._handle, handle_of, _with_umlauts_spelt, _as_range, _abbreviation):
            for id_, names in self.names.items():
                for name in names:
                    self.ids.setdefault(spell(name), id_)

    def _handle(self, name: str) -> str:
        return _abbreviation(name) if self.key == SIZE else handle_of(name)

    def _id_of(self, handle: str) -> str | None:
        handle = handle_of(handle)
        return self.ids.get(handle) or self.ids.get(REPEAT_NUMBER.sub("", handle))

    def names_of(self, handle: str) -> list[str]:
        id_ = self._id_of(handle)
        return self.names[id_] if id_ else [re.sub(r"(?<!\d)-|-(?!\d)", " ", handle)]

    def language_votes(self, handles: Iterable[str]) -> int:
        """Count the handles that are made from a translation, less those made from English."""
        found = ((handle, self.names_of(handle)) for handle in handles)
        return sum(-1 if h == self._handle(n[0]) else 1 for h, n in found if len(n) > 1)

    def all_names(self, own: Iterable[str], in_translation: bool) -> dict[str, list[str]]:
        """Return the names of the store's `own` handles, and of the values that it lacks."""
        found = {handle: self.names_of(handle) for handle in own}
        taken = {names[0] for names in found.values()}
        for names in self.names.values():
            if names[0] not in taken and (handle := self._handle(names[-in_translation])):
                found.setdefault(handle, names)
                taken.add(names[0])
        return found


def _with_umlauts_spelt(name: str) -> str:
    return handle_of(name.casefold().translate(UMLAUTS))


def _as_range(name: str) -> str:
    """`0 a 3 meses` may be `0-3-meses`."""
    return re.sub(r"(?<=\d)-[a-z]{1,3}-(?=\d)", "-", handle_of(name))


def _abbreviation(name: str) -> str:
    return handle_of(found[1] if (found := IN_BRACKETS.search(name)) else name)
