import pytest
from PIL import Image

from mm_attr.encoders.pixels import choose_image_size


@pytest.mark.parametrize(("size", "chosen"), [((60, 80), (80, 64)), ((1800, 2400), (192, 144))])
def test_small_photos_are_not_enlarged_and_large_ones_are_capped(size, chosen):
    assert choose_image_size([Image.new("1", size)]) == chosen
