"""Shopify's taxonomy: categories, their attributes, translations, and Google's equivalents."""

import logging
from collections import defaultdict
from collections.abc import Callable, Collection, Mapping
from fnmatch import filter as matching
from functools import cached_property
from typing import Any

from mm_attr.catalogue.languages import ENGLISH
from mm_attr.catalogue.taxonomies import shopify_files as files
from mm_attr.catalogue.taxonomies.releases import CATEGORIES, DownloadError, Release, text_of
from mm_attr.catalogue.taxonomies.source import GOOGLE, StandardAttribute, TaxonomySource
from mm_attr.catalogue.taxonomies.tree import Taxonomy, short_id, taxonomy_in
from mm_attr.errors import InputError
from mm_attr.schema.values import fold, split_path

logger = logging.getLogger(__name__)

GOOGLE_NAMES = "data/integrations/google/2021-09-21/full_names.yml"
TO_GOOGLE = "data/integrations/google/2021-09-21/mappings/from_shopify.yml"
# A store's language shows only in its columns' labels, so these are tried in turn. Each is a small
# download, made only for labels that are not English.
STORE_LANGUAGES = ("de", "fr", "es", "it", "nl", "pt-BR", "ja", "sv", "da", "pl")
COLOUR_AND_PATTERN = "color-pattern"  # one metafield for two of the taxonomy's attributes


class ShopifyTaxonomy(TaxonomySource):
    """Each part is read when first needed. `language` returns that of the shop's text."""

    def __init__(self, release: Release, language: Callable[[], str]) -> None:
        self.release, self._find_language = release, language
        self._extras: dict[str, Any] = {}
        self._has_warned = False
        with release.reading():
            if (content := release.read(CATEGORIES)) is None:
                raise InputError(
                    f"{release.place} is not Shopify's taxonomy: it has no {CATEGORIES}. "
                    "Give a release that has, or --taxonomy shopify."
                )
            super().__init__(taxonomy_in(text_of(content), release.place))

    def _parsed(self, parser: Callable[..., Any], *names: str) -> Any:
        """Return None if the copy lacks one of the files."""
        with self.release.reading():
            contents = list(map(self.release.read, names))
            return None if None in contents else files.parsed(parser, *contents)

    def _extra(self, parser: Callable[..., Any], name: str) -> Any:
        """Return a file that helps, and whose absence stops nothing."""
        if name not in self._extras:
            try:
                self._extras[name] = self._parsed(parser, name)
            except DownloadError as error:
                if not self._has_warned:
                    logger.warning("Going on with only part of Shopify's taxonomy. %s", error)
                self._extras[name], self._has_warned = None, True
        return self._extras[name] or {}

    # Attributes

    @cached_property
    def attributes(self) -> Mapping[str, StandardAttribute]:
        if not (listed := self._extra(files.attribute_values, "dist/en/attributes.json")):
            return {}
        # A clone has only a Git LFS pointer in place of the JSON.
        if verticals := matching(self.release.names, "data/categories/*.yml"):
            having = self._parsed(files.categories_in_yaml, "data/attributes.yml", *verticals)
        else:
            having = self._extra(files.categories_in_json, "dist/en/categories.json")
        found = {
            key: StandardAttribute(name, listed["values"][base], (having or {}).get(key, ()))
            for key, (name, base) in listed["names"].items()
        }
        if parts := [found.pop(key) for key in ("color", "pattern") if key in found]:
            values = {id_: name for part in parts for id_, name in part.values.items()}
            categories = {id_ for part in parts for id_ in part.categories}
            found[COLOUR_AND_PATTERN] = StandardAttribute(parts[0].name, values, categories)
        return found

    # Translations

    @cached_property
    def _language(self) -> str:
        return self._find_language()

    def _translated(
        self, parser: Callable[..., Any], language: str, name: str
    ) -> Mapping[str, str]:
        return {} if language == ENGLISH else self._extra(parser, f"dist/{language}/{name}")

    @property
    def _languages_at_hand(self) -> list[str]:
        names = matching(self.release.names, "dist/*/categories.txt")
        return [name.split("/")[1] for name in names]

    def translated_paths(self, roots: Collection[str] = ()) -> Mapping[str, str]:
        for language in self._languages_at_hand if roots else ():
            paths = self._translated(files.names_by_id, language, "categories.txt")
            if {fold(path) for id_, path in paths.items() if "-" not in id_} & {*map(fold, roots)}:
                return paths
        return self._translated(files.names_by_id, self._language, "categories.txt")

    def translated_values(self, labels: Mapping[str, str]) -> Mapping[str, str]:
        language = self._store_language(labels) or self._language
        return self._translated(files.value_names, language, "attribute_values.txt")

    def _store_language(self, labels: Mapping[str, str]) -> str | None:
        """A German store may describe its products in English, and still call black `schwarz`."""
        known = {key: fold(label) for key, label in labels.items() if key in self.attributes}
        foreign = {text for key, text in known.items() if text != fold(self.attributes[key].name)}
        if 2 * len(foreign) < len(known) or not foreign:
            return None
        for language in (self._language, *(self._languages_at_hand or STORE_LANGUAGES)):
            names = self._translated(files.names_by_id, language, "attributes.txt")
            if 2 * len(foreign.intersection(map(fold, names.values()))) > len(foreign):
                return language
        return None

    # Google's categories

    def tree(self, maker: str | None) -> Taxonomy:
        if maker == GOOGLE and (lines := self._parsed(files.google_lines, GOOGLE_NAMES)):
            return taxonomy_in("\n".join(lines), self.release.place)
        return super().tree(maker)

    @cached_property
    def _google(self) -> Taxonomy | None:
        has_both = self._extra(files.google_ids, TO_GOOGLE) and self._extra(
            files.google_lines, GOOGLE_NAMES
        )
        return self.tree(GOOGLE) if has_both else None

    @cached_property
    def _from_google(self) -> dict[str, list[list[str]]]:
        found = defaultdict(list)
        for id_, google_id in self._extra(files.google_ids, TO_GOOGLE).items():
            if node := self.own.by_id(id_):
                found[google_id].append(node)
        return found

    def equivalent(self, cell: str, maker: str) -> list[str] | None:
        if not (google := self._google):
            return None
        tree = self.own if maker == GOOGLE else google
        if not (node := tree.by_id(cell) or tree.by_name(split_path(cell))):
            return None
        id_ = tree.id_of(node) or ""
        if maker == GOOGLE:
            return google.by_id(self._extra(files.google_ids, TO_GOOGLE).get(short_id(id_)))
        # Many of Shopify's map to one of Google's: its namesake, or else the one broadest of them.
        mapped = self._from_google.get(id_, [])
        mapped = [each for each in mapped if fold(each[-1]) == fold(node[-1])] or mapped
        depth = min(map(len, mapped), default=0)
        broadest = [each for each in mapped if len(each) == depth]
        return broadest[0] if len(broadest) == 1 else None
