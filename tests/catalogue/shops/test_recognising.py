import pytest
from exports import Export

from mm_attr import InputError


@pytest.mark.parametrize(
    ("text", "name"),
    [
        ("sku,name,parent,colour\na,Tee,b,", ""),
        ("ID,SKU,Name,Parent,Type,colour\n1,a,Tee,,Top,", ""),
        ("id,name,link,colour\n1,Tee,,", ""),
        ("ID,SKU,Name,Parent,Type,colour\n1,a,Tee,,simple,", "woocommerce"),
        ("Name,SKU,Parent,Categories,colour\nTee,a,,,", "woocommerce"),
        ("sku,name,attribute_set_code,colour\na,Tee,Top,", "magento"),
        ("id,title,name,image_link,colour\n1,Tee,,,", "google"),
        ("Handle,Title,name,colour\na,Tee,,", "shopify"),
    ],
)
def test_a_shop_is_told_by_its_own_columns(tmp_path, text, name):
    assert Export(tmp_path, text, attributes=["colour"], title="name").catalogue.shop.name == name


def test_the_shop_can_be_named_and_is_not_remembered(tmp_path):
    text = "Handle,Title,colour\na,Tee,\na,Tee,\n"
    plain = Export(tmp_path, text, attributes=["colour"], shop="none")
    assert list(plain.products) == ["1", "2"]
    assert list(Export(tmp_path, text, plain.saved_layout()).products) == ["a"]
    woo = "sku,name,parent,colour\na,Tee,,\nb,Tee S,a,\n"
    assert list(Export(tmp_path, woo, attributes=["colour"], shop="woocommerce").products) == ["a"]
    with pytest.raises(InputError, match="--shop is one of shopify"):
        Export(tmp_path, text, attributes=["colour"], shop="etsy")
