"""Choosing what to learn from a recognised export, when nobody has said."""

import logging
from collections import Counter
from collections.abc import Callable, Collection, Sequence
from dataclasses import replace

from mm_attr.catalogue.labels import LabelColumns
from mm_attr.catalogue.layout import Layout
from mm_attr.catalogue.shops.base import Shop
from mm_attr.catalogue.shops.metafields import short_name, standard_column, standard_key
from mm_attr.catalogue.suggestions import is_worth_learning, looks_like_free_text
from mm_attr.catalogue.taxonomies import open_taxonomy
from mm_attr.catalogue.taxonomies.releases import DownloadError
from mm_attr.catalogue.taxonomies.source import SHOPIFY, TaxonomySource
from mm_attr.catalogue.taxonomies.tree import short_id
from mm_attr.errors import InputError
from mm_attr.schema.values import split_path

logger = logging.getLogger(__name__)

MAX_SUGGESTED, MAX_NAMED = 6, 10


def listed_targets(shop: Shop, layout: Layout, listed: Collection[str]) -> Layout:
    """Return the layout with the attributes that `--values` lists. A shop's category is a path."""
    categories = {*shop.own_categories, *(n for names in shop.categories.values() for n in names)}
    paths = (name for name in listed if shop.key(name) in map(shop.key, categories))
    path = layout.path or next(paths, None)
    layout = replace(layout, path=path, attributes=tuple(name for name in listed if name != path))
    if layout.attributes:
        logger.info("Learning %s, from %s.", listing(layout.attributes), layout.values)
    return layout


class Choice:
    """`layout` gets the targets, and `taxonomy` is the one given or else the platform's.

    Without `with_lists`, only what has labels is chosen, and nothing is downloaded.
    """

    def __init__(
        self,
        shop: Shop,
        layout: Layout,
        taxonomy: TaxonomySource | None,
        language: Callable[[], str],
        with_lists: bool,
    ) -> None:
        self.shop, self.layout, self.taxonomy = shop, layout, taxonomy
        self.with_lists, self._failure = with_lists, ""
        if with_lists and not taxonomy and (maker := next(iter(shop.categories), None)):
            self._download(maker, language)
        path, names = self._category(), self._candidates()
        labels = self._trial(path, names)
        if path and not self._is_learnable(labels, path):
            if self._failure:
                raise InputError(f"{shop.table.path} has no categories yet. {self._failure}")
            names, path = [path, *names], None
        elif self._failure:
            logger.warning("Using only the categories that the export has. %s", self._failure)
        chosen = [name for name in names if self._is_learnable(labels, name)]
        suggested = self._suggested(labels) if path and with_lists else []
        self.layout = replace(self.layout, path=path, attributes=(*chosen, *suggested))
        if self.layout.targets:
            left_out = [name for name in names if name not in chosen]
            self._say([*filter(None, [path]), *chosen], suggested, left_out)

    def _download(self, maker: str, language: Callable[[], str]) -> None:
        try:
            self.taxonomy = open_taxonomy(maker, language)
        except DownloadError as error:
            self._failure = str(error)
        else:
            self.layout = replace(self.layout, taxonomy=maker)

    def _category(self) -> str | None:
        """Return the column for the taxonomy's maker, or else the shop's main one."""
        shop, maker = self.shop, self.taxonomy and self.taxonomy.maker
        names = shop.categories.get(maker or "") or next(iter(shop.categories.values()), ())
        if (index := shop.find(*(names or shop.own_categories))) is not None:
            return shop.header[index].strip()
        return names[0] if names else None

    def _candidates(self) -> list[str]:
        layout = self.layout
        inputs = (layout.id, layout.title, layout.description, layout.group_by, *layout.text)
        taken = self.shop.find_all(*filter(None, inputs))
        return [name for name in self.shop.usual_attributes() if self.shop.find(name) not in taken]

    def _trial(self, path: str | None, names: Sequence[str]) -> LabelColumns:
        """Read these from a second shop, as reading adds the absent ones to its columns."""
        shop = type(self.shop)(self.shop.table, self.shop.rows)
        layout = replace(self.layout, path=path, attributes=names)
        return LabelColumns(shop, layout, None, False, self.taxonomy, layout.targets)

    def _is_learnable(self, labels: LabelColumns, name: str) -> bool:
        seen, field = labels.seen[name], labels.columns[name]
        is_listed = self.with_lists and labels.is_standard_listed(name)
        if name == labels.path:
            return is_listed or (bool(seen) and not looks_like_free_text(seen))
        if looks_like_free_text(seen):
            return False
        if self.shop.categories:  # the platform itself says that these describe a product
            return is_listed or bool(seen)
        having = [row for row in labels.shop.product_rows() if field.text(row)]
        makes_variants = 2 * sum(map(field.is_open, having)) <= len(having)
        return not makes_variants and is_worth_learning(name, seen)

    def _suggested(self, labels: LabelColumns) -> list[str]:
        """Return the absent standard metafields that most of the categorised products can have."""
        shop, taxonomy, path = labels.shop, self.taxonomy, labels.path
        if not (shop.name == SHOPIFY and taxonomy and path):
            return []
        rows = list(shop.product_rows())
        paths = Counter(found for row in rows for found in labels.examples(row)[path])
        if not paths:  # which spares the largest download
            return []
        ids = {short_id(taxonomy.own.id_of(split_path(p)) or ""): n for p, n in paths.items()}
        present = set(map(standard_key, shop.table.header))
        counts = Counter(
            {
                standard_column(key, each.name): sum(ids.get(id_, 0) for id_ in each.categories)
                for key, each in taxonomy.attributes.items()
                if key not in present
            }
        )
        common = (name for name, count in counts.most_common() if 2 * count > paths.total())
        # One that the variants decide, as Size often is, would have few blanks to suggest for.
        fields = ((name, shop.new_field(name)) for name in common)
        return [n for n, f in fields if 2 * sum(map(f.is_open, rows)) > len(rows)][:MAX_SUGGESTED]

    def _say(self, chosen: list[str], suggested: list[str], left_out: list[str]) -> None:
        line = f"This is {self.shop.described}. Learning {listing(chosen)}."
        if suggested:
            line += f" Only suggesting {listing(suggested)}, which it has no column for."
        if left_out:
            line += f" Leaving out {listing(left_out)}: {self.shop.why_left_out}."
        logger.info("%s --attributes and --path choose others.", line)


def listing(names: Collection[str]) -> str:
    shown = [short_name(name) for name in names]
    if len(shown) > MAX_NAMED + 1:
        shown[MAX_NAMED:] = [f"{len(shown) - MAX_NAMED} more"]
    return " and ".join(filter(None, [", ".join(shown[:-1]), shown[-1]]))
