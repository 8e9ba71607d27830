"""Photos for words and words for a photo, after Zoghbi et al. 2016."""

from mm_attr.search.configuration import SearchRecipe
from mm_attr.search.index.index import Hit, Query, SearchIndex
from mm_attr.search.modeling.model import SearchModel

__all__ = ["Hit", "Query", "SearchIndex", "SearchModel", "SearchRecipe"]
