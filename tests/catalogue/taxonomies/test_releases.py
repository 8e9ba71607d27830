import shutil
from http.server import BaseHTTPRequestHandler

import pytest
from support import loopback_server

from mm_attr import InputError
from mm_attr.catalogue.taxonomies import releases
from mm_attr.catalogue.taxonomies.tree import Taxonomy

FILES = {
    "/shopify": "# Shopify Product Taxonomy\ngid://shopify/TaxonomyCategory/7 : Wear > Hats\n",
    "/google": "# Google_Product_Taxonomy_Version: 2021-09-21\n7 - Wear > Hats\n",
}


class Maker(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.requests.append(self.path)
        self.send_response(200)
        self.end_headers()
        self.wfile.write(FILES.get(self.path, "<html>Log in to the network</html>").encode())


@pytest.mark.parametrize("name", releases.RELEASES)
def test_a_release_is_downloaded_once_and_an_error_page_never_kept(name, monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    (tmp_path / name).mkdir()  # a shop may well keep its exports in a folder of that name
    start = releases.RELEASES[name][1]
    with loopback_server(Maker) as maker:
        monkeypatch.setitem(releases.RELEASES, name, (f"{maker.url}/portal", start))
        for _ in range(2):
            with pytest.raises(InputError, match="Cannot download"):
                Taxonomy.read(name)
        monkeypatch.setitem(releases.RELEASES, name, (f"{maker.url}/{name}", start))
        assert Taxonomy.read(name).by_id("7") == ["Wear", "Hats"]
    assert Taxonomy.read(name).by_id("7") == ["Wear", "Hats"]
    assert maker.requests == ["/portal", "/portal", f"/{name}"]


def test_shopifys_repository_works_as_a_folder_or_a_zip(tmp_path):
    (file := tmp_path / "copy" / "release" / "dist" / "en" / "categories.txt").parent.mkdir(
        parents=True
    )
    file.write_text(FILES["/shopify"])
    zips = [shutil.make_archive(tmp_path / str(n), "zip", file.parents[n]) for n in (0, 2, 3)]
    for source in (file.parents[2], *zips[1:]):
        assert Taxonomy.read(source).by_id("7") == ["Wear", "Hats"]
    for source in (file.parent, zips[0]):
        with pytest.raises(InputError, match="has no dist/en/categories"):
            Taxonomy.read(source)
