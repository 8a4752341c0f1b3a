import numpy as np
import pyarrow as pa
from scipy.sparse import csr_array

from cobuy.analyze.labels import labels
from cobuy.engine import csr
from cobuy.graph.features import Features

KITCHEN = "Home & Garden > Kitchen & Dining > Tableware"


def label_each(*items, kind="category", titles=None):
    """The labels of groups that are one item each. An item is given by its features."""
    keys = list(dict.fromkeys(key for item in items for key in item))
    matrix = csr.typed(csr_array(np.array([[key in item for key in keys] for item in items], float)))
    ids = [f"i{place}" for place in range(len(items))]
    catalog = pa.table({"item_id": ids, "title": titles or ids})
    features = Features(pa.array([kind] * len(keys)), pa.array(keys), matrix)
    return labels(csr.typed(csr_array(np.eye(len(items)))), np.ones(len(items)), catalog, features)


def test_a_long_category_path_keeps_its_end():
    paths = [f"{KITCHEN} > Mugs"], [f"{KITCHEN} > Plates"], ["appliances.kitchen.refrigerators.freestanding"]
    assert label_each(*paths) == [
        "category ...Kitchen & Dining > Tableware > Mugs: i0",
        "category ...Kitchen & Dining > Tableware > Plates: i1",
        "category ...kitchen.refrigerators.freestanding: i2",
    ]


def test_texts_that_would_be_cut_to_the_same_stay_whole():
    paths = [f"{who} > Clothing and shoes > Sports > Trail running shoes" for who in ("Men", "Women")]
    titles = [f"A waterproof jacket with a hood and pockets, {color}" for color in ("red", "blue")]
    expected = [f"category {path}: {title}" for path, title in zip(paths, titles, strict=True)]
    assert label_each(*([path] for path in paths), titles=titles) == expected


def test_another_long_value_keeps_its_start():
    [first, _] = label_each(
        ["The Old English Tea and Biscuit Company of 1.5 centuries"], ["Acme"], kind="brand"
    )
    assert first == "brand The Old English Tea and Biscuit Compa...: i0"


def test_groups_with_the_same_leading_words_get_one_of_their_own():
    catalog = pa.table({"item_id": list("abcde"), "title": list("ABCDE")})
    keys = ["number", "tile", "vintage", "cottage"]
    # Each group has a second item without the third word, so that word ranks last.
    has = [[1, 1, 1, 0], [1, 1, 0, 0], [1, 1, 0, 1], [1, 1, 0, 0], [0, 0, 0, 0]]
    features = Features(pa.array(["title"] * 4), pa.array(keys), csr.typed(csr_array(np.array(has, float))))
    sales = csr.typed(csr_array(np.array([[1, 1, 0, 0, 0], [0, 0, 1, 1, 0]], float)))
    found = labels(sales, np.array([1, 1, 1, 1, 96]), catalog, features)
    assert found == ['"number", "vintage": A; B', '"number", "cottage": C; D']
