from mm_attr.catalogue.variants import title_stems


def test_a_word_marks_a_variant_where_its_titles_have_twins():
    products = ["Leo silk vest", "Mia wool coat", "Ava red skirt", "Ida blue skirt"]
    titles = [f"{name} ({pack})" for name in products for pack in ("100g", "250g")]
    titles += ["Zoe red coat", "Zoe blue coat", "Eve red vest", "Uma blue tee"]
    stems = title_stems(titles)
    assert stems[:2] == ["leo silk vest"] * 2
    assert stems[-4:-2] == ["zoe red coat", "zoe blue coat"]
