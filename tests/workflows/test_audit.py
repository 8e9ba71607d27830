from support import read_products, write_rows

from mm_attr import Layout, audit


def test_the_audit_ranks_swapped_labels_first(catalogue, tiny_recipe, tmp_path):
    products = [product for product in read_products(catalogue) if product["type"]]
    for product in products[:5]:
        product["type"] = "Vest" if product["type"] != "Vest" else "Skirt"
    rows = [[product[name] for name in ("id", "title", "type")] for product in products]
    source = write_rows(tmp_path / "in.csv", [["id", "title", "type"], *rows])
    audit(source, tmp_path / "audit.csv", Layout(attributes=["type"]), tiny_recipe(epochs=5))
    truth = {product["id"]: product["type"] for product in read_products(catalogue)}
    top = read_products(tmp_path / "audit.csv")[:5]
    assert {r["id"]: r["suggestion"] for r in top} == {
        p["id"]: truth[p["id"]] for p in products[:5]
    }
