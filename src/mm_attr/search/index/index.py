"""A saved, searchable set of products.

The folder holds a copy of the model, a file of vectors, and a database that names that file. A
change writes a new vector file first, so the database's commit switches everything at once.
"""

import os
import tempfile
import threading
import uuid
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import torch

from mm_attr.catalogue.files import written_whole
from mm_attr.catalogue.formats.base import cell_text
from mm_attr.catalogue.streams import in_chunks
from mm_attr.errors import InputError
from mm_attr.hub.loading import FORMAT_VERSION, check_version
from mm_attr.schema.problems import UNUSABLE_PHOTO, Problems
from mm_attr.schema.product import Photo, Product, only_photo
from mm_attr.search.index.products import ProductTable, Where
from mm_attr.search.index.vectors import VectorStore
from mm_attr.search.modeling.method import Texts
from mm_attr.search.modeling.model import SearchModel, UnanswerableQuery

DATABASE, MODEL_FOLDER = "products.sqlite", "model"
CHUNK_PRODUCTS, KNOWN_TEXTS = 512, 10_000
REPEATED_ID = "repeated id"
# Photos lie closer to each other than to any text, so a photo would drown out the words beside it.
PHOTO_SHARE = 0.6


@dataclass
class Query:
    """Words, a photo or both. `where` maps columns to a value, or to several that will do."""

    text: str | None = None
    like: Photo | None = None
    where: Where = field(default_factory=dict)
    top: int = 10


@dataclass
class Hit:
    id: str
    score: float
    text: str
    image: str | None
    cells: dict[str, str]


class SearchIndex:
    """Opens an index. It has its own model, and refuses any other that is given."""

    def __init__(self, folder: str | os.PathLike[str], model: SearchModel | None = None) -> None:
        self.folder = Path(folder)
        if not (self.folder / DATABASE).is_file():
            raise InputError(f"There is no index at {folder}. `mm-attr search index` makes one.")
        with self._table() as table:
            facts = table.facts()
        check_version(facts["format_version"], folder)
        self.model = model or SearchModel.from_pretrained(self.folder / MODEL_FOLDER)
        if self.model.digest() != facts["model"]:
            raise InputError(f"{folder} was built by another model. Index into a new folder.")
        self._loaded: tuple[str | None, VectorStore] = None, VectorStore()
        self._known_texts: tuple[str | None, Texts | None] = None, None
        self._loading = threading.Lock()

    @classmethod
    def create(cls, folder: str | os.PathLike[str], model: SearchModel) -> SearchIndex:
        """Start an index with no products, in a new or an empty folder."""
        folder = Path(folder).absolute()
        if folder.exists() and (folder.is_file() or any(folder.iterdir())):
            raise InputError(f"{folder} exists and is not an index. Give a new or an empty folder.")
        folder.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(prefix=".partial-", dir=folder.parent) as temporary:
            model.save_pretrained((staging := Path(temporary, "index")) / MODEL_FOLDER)
            with ProductTable.open(staging / DATABASE, write=True) as table:
                table.create()
                table.record(format_version=FORMAT_VERSION, model=model.digest())
                table.record(vectors=None, columns=[])
            staging.replace(folder)
        return cls(folder, model)

    def _table(self, write: bool = False) -> Any:
        return ProductTable.open(self.folder / DATABASE, write)

    def _read_vectors(self, name: str | None) -> VectorStore:
        try:
            return VectorStore(self.folder / name if name else None)
        except (OSError, RuntimeError) as error:
            raise InputError(f"The vectors of {self.folder} are damaged. Index again.") from error

    def _vectors(self, table: ProductTable) -> VectorStore:
        """The vectors that go with this transaction. Another process may have changed them."""
        name = table.facts()["vectors"]
        with self._loading:
            if name != self._loaded[0]:
                self._loaded = name, self._read_vectors(name)
            return self._loaded[1]

    def __len__(self) -> int:
        with self._table() as table:
            return len(self._vectors(table))

    @contextmanager
    def _change(self) -> Iterator[tuple[ProductTable, VectorStore]]:
        with self._table(write=True) as table:
            old = table.facts()["vectors"]
            vectors = self._read_vectors(old)  # a copy, as queries go on meanwhile
            for stale in {*self.folder.glob("*vectors-*.faiss")} - {self.folder / (old or "")}:
                stale.unlink()
            yield table, vectors
            if vectors.index is None:
                return
            vectors.settle()
            with written_whole(
                self.folder / (new := f"vectors-{uuid.uuid4().hex}.faiss")
            ) as partial:
                vectors.write(partial)
            table.record(vectors=new)
        self._loaded = new, vectors
        if old:
            (self.folder / old).unlink(missing_ok=True)

    def add(
        self,
        products: Iterable[Product | Mapping[str, Any]],
        *,
        prune: bool = False,
        problems: Problems | None = None,
    ) -> int:
        """Add or replace products, and return how many. `prune` removes all the others.

        A product has an `id`, an `image`, and perhaps a `text` and `cells` to filter by. One with
        no usable photo is reported and skipped, and so is a repeat of an id.
        """
        problems, added = problems or Problems(), 0
        seen: set[str] = set()
        with self._change() as (table, vectors):
            columns, replaced = dict.fromkeys(table.facts()["columns"]), []
            for chunk in in_chunks(map(_as_product, products), CHUNK_PRODUCTS):
                usable, features = self._usable(chunk, seen, problems)
                if usable:
                    replaced += table.delete(product.id for product in usable)
                    embedded = self.model.method.embed_photos(features)
                    vectors.add([table.insert(product) for product in usable], embedded.numpy())
                    columns |= dict.fromkeys(name for p in usable for name in p.cells)
                    added += len(usable)
            if prune:
                replaced += table.delete(set(table.ids()) - seen)
            vectors.remove(replaced)
            table.record(columns=list(columns), format_version=FORMAT_VERSION)
        return added

    def _usable(
        self, products: Sequence[Product], seen: set[str], problems: Problems
    ) -> tuple[list[Product], torch.Tensor]:
        fresh = []
        for product in products:
            if product.id in seen:
                problems.add(REPEATED_ID, f"Product {product.id}: only its first row is indexed.")
            else:
                seen.add(product.id)
                fresh.append(product)
        features, errors = self.model.photos.cached([product.photo for product in fresh])
        for product, error in zip(fresh, errors, strict=True):
            if error:
                problems.add(UNUSABLE_PHOTO, f"Product {product.id}: {error}")
        return [p for p, error in zip(fresh, errors, strict=True) if not error], features

    def remove(self, ids: Iterable[str]) -> int:
        """Remove products, and return how many of them were there."""
        with self._change() as (table, vectors):
            vectors.remove(rows := table.delete([ids] if isinstance(ids, str) else ids))
        return len(rows)

    def query(
        self,
        text: str | None = None,
        like: Photo | None = None,
        where: Where | None = None,
        top: int = 10,
    ) -> list[Hit]:
        """Return the best products for words, for a photo, or for both together."""
        return self.query_many([Query(text, like, where or {}, top)])[0]

    def query_many(self, queries: Sequence[Query]) -> list[list[Hit]]:
        results = []
        embedded = self._embed(queries)
        with self._table() as table:
            vectors = self._vectors(table)
            for query, vector in zip(queries, embedded, strict=True):
                allowed = table.matching(query.where) if query.where else None
                found = vectors.search(vector.numpy(), query.top, allowed)
                results.append([_hit(table.at(row), score) for row, score in found])
        return results

    def _embed(self, queries: Sequence[Query]) -> list[torch.Tensor]:
        texts = {n: query.text for n, query in enumerate(queries) if query.text}
        photos = {n: query.like for n, query in enumerate(queries) if query.like}
        if len(texts.keys() | photos.keys()) < len(queries):
            raise UnanswerableQuery("A query needs words, a photo, or both.")
        for query in queries:
            check_top(query.top)
        for text in texts.values():
            self.model.check_text(text)
        parts: list[list[torch.Tensor]] = [[] for _ in queries]
        if texts:
            for n, vector in zip(texts, self.model.embed_texts([*texts.values()]), strict=True):
                parts[n].append(vector)
        if photos:
            found = self.model.method.embed_photo_queries(self.model.features([*photos.values()]))
            for n, vector in zip(photos, found, strict=True):
                parts[n].append(PHOTO_SHARE * vector if parts[n] else vector)
        return [torch.stack(vectors).sum(dim=0) for vectors in parts]

    def describe(self, photo: Photo, top: int = 10) -> list[tuple[str, float]]:
        """Return the terms that best describe a photo, with their scores."""
        return self.describe_many([photo], top)[0]

    def describe_many(self, photos: Sequence[Photo], top: int) -> list[list[tuple[str, float]]]:
        check_top(top)
        scores = self.model.term_scores(self.model.features(photos), self._texts)
        best, terms = scores.topk(min(top, scores.shape[1])), self.model.terms.terms
        return [
            [(terms[index], score) for index, score in zip(*row, strict=True) if score]
            for row in zip(best.indices.tolist(), best.values.tolist(), strict=True)
        ]

    def _texts(self) -> Texts:
        with self._table() as table:
            version, (known_version, texts) = table.facts()["vectors"], self._known_texts
            if texts is None or version != known_version:
                distinct = sorted({product.text for product in table.sample(KNOWN_TEXTS)})
                if not any(distinct):
                    raise InputError(
                        "A CCA model describes photos by the index's texts. It has none."
                    )
                self._known_texts = version, (texts := self.model.read_texts(distinct))
            return texts

    def product(self, id_: str) -> Product | None:
        with self._table() as table:
            return table.find(id_)

    def sample(self, size: int) -> list[Product]:
        """Return up to about `size` products from all over the index."""
        with self._table() as table:
            return table.sample(size)


def check_top(top: int) -> None:
    if top < 1:
        raise InputError(f"--top is at least 1, not {top}.")


def _as_product(given: Product | Mapping[str, Any]) -> Product:
    if isinstance(given, Product):
        return given
    cells = {name: cell_text(value) for name, value in (given.get("cells") or {}).items()}
    return Product(
        str(given["id"]), given.get("text") or "", only_photo(given["image"]), cells=cells
    )


def _hit(product: Product, score: float) -> Hit:
    image = str(product.photo) if product.photo else None
    return Hit(product.id, score, product.text, image, dict(product.cells))
