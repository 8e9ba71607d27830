"""Models, indexes and reviews saved in every released format still open, with the same results."""

import json
import shutil

import pytest
from fixtures.create import results
from support import FIXTURES


@pytest.mark.parametrize("name", ["format-1", "format-2"])
def test_saved_files_give_the_same_results(name, tmp_path):
    expected = json.loads((FIXTURES / name / "expected.json").read_bytes())
    found = results(shutil.copytree(FIXTURES / name, tmp_path / name))
    assert (found["values"], found["review"]) == (expected["values"], expected["review"])
    assert found["scores"] == [pytest.approx(scores, abs=1e-3) for scores in expected["scores"]]
