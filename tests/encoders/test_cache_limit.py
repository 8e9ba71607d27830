import pytest
import torch

from mm_attr.encoders import cache
from mm_attr.errors import InputError


def test_a_full_cache_drops_what_was_used_longest_ago(tmp_path, monkeypatch):
    def on(day):
        monkeypatch.setattr(cache, "_today", lambda: day)
        return cache.FeatureCache("encoder", folder=tmp_path)

    monkeypatch.setenv(cache.LIMIT_VARIABLE, "1")
    for day, key in ((1, "used again"), (2, "forgotten"), (3, "newer")):
        on(day).write({key: torch.ones(150_000)})
    on(5).missing(["used again"])
    on(9).write({"newest": torch.ones(150_000)})
    assert on(9).missing(["used again", "forgotten", "newer", "newest"]) == {"forgotten"}
    assert (tmp_path / "vectors.sqlite").stat().st_size < 1e6


def test_a_limit_that_is_no_number_is_named(tmp_path, monkeypatch):
    monkeypatch.setenv(cache.LIMIT_VARIABLE, "2GB")
    with pytest.raises(InputError, match=cache.LIMIT_VARIABLE):
        cache.FeatureCache("encoder", folder=tmp_path).write({"a": torch.ones(2)})
