"""Recognising the exports of shop systems, in which a product can span several rows."""

from mm_attr.catalogue.columns import Columns
from mm_attr.catalogue.shops.base import Shop
from mm_attr.catalogue.shops.shopify import Shopify
from mm_attr.catalogue.shops.woocommerce import WooCommerce

SHOPS = (Shopify, WooCommerce)
SIGNATURE_COLUMNS = [name for shop in SHOPS for names in shop.signature for name in names]


def recognise_shop(table: Columns) -> Shop:
    for shop in SHOPS:
        if all(any(table.find(name) is not None for name in names) for names in shop.signature):
            return shop(table)
    return Shop(table)
