"""Photos for words and words for a photo, after Zoghbi et al. 2016."""

from mm_attr.search.index import Hit, Query, SearchIndex
from mm_attr.search.method import SearchRecipe
from mm_attr.search.model import SearchModel

__all__ = ["Hit", "Query", "SearchIndex", "SearchModel", "SearchRecipe"]
