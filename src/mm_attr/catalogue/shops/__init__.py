"""Recognising the exports of shop systems."""

from collections.abc import Callable, Iterator

from mm_attr.catalogue.columns import Columns
from mm_attr.catalogue.shops.base import Shop
from mm_attr.catalogue.shops.fields import Row
from mm_attr.catalogue.shops.google import GoogleFeed
from mm_attr.catalogue.shops.magento import Magento
from mm_attr.catalogue.shops.shopify import Shopify
from mm_attr.catalogue.shops.woocommerce import WooCommerce
from mm_attr.errors import check_choice

SHOPS: tuple[type[Shop], ...] = (Shopify, WooCommerce, Magento, GoogleFeed)
BY_NAME = {shop.name: shop for shop in SHOPS} | {"none": Shop}
SIGNATURE_COLUMNS = [name for shop in SHOPS for names in shop.signature for name in names]


def recognise_shop(table: Columns, rows: Callable[[], Iterator[Row]], name: str | None) -> Shop:
    if name is not None:
        check_choice("shop", name, BY_NAME)
        return BY_NAME[name](table, rows)
    candidates = (shop(table, rows) for shop in SHOPS)
    return next((shop for shop in candidates if shop.is_recognised()), Shop(table, rows))
