import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from cobuy.config import Settings
from cobuy.errors import CobuyError
from cobuy.ingest.catalog.known import GIVEN, Catalog, updated
from cobuy.ingest.inputs import locate, read_catalog
from cobuy.ingest.unstored import read_sources
from cobuy.tables import CATALOG

SHOP = (
    "Spring range\n"
    "SKU;Name;Stock;Tags;Price;Weight;Photo;Story;Parent_ID;Added\n"
    f"007;Mug;3;red| tall;4,50;250;https://example.com/a.jpg;{'word ' * 40};10;31 Jan 2024\n"
    ";;;;;;;;;\n"
    "7;;0;;9,99;80;;;10;\n"
)


def test_columns_that_make_no_sense_as_features_are_left_out(read_items):
    assert read_items(SHOP) == {
        "007": ("Mug", True, {"Parent_ID": ["10"], "Tags": ["red", "tall"]}),
        "7": (None, False, {"Parent_ID": ["10"]}),
    }


def test_named_features_and_those_that_rules_need_are_kept(read_items):
    items = read_items(SHOP, "catalog.features=price", "rules.deny=Parent_ID=10,Weight=80")
    assert items["7"][2] == {"Price": ["9,99"], "Parent_ID": ["10"]}
    with pytest.raises(CobuyError, match="no column colour"):
        read_items(SHOP, "catalog.features=colour")


def test_a_feature_never_takes_the_name_of_another_kind_of_vertex(read_items):
    assert read_items("id,user\nA,adult\n") == {"A": (None, None, {"user_feature": ["adult"]})}


def test_the_latest_property_wins(read_items, save, tmp_path):
    header = "timestamp,itemid,property,value\n"
    save(header + "1435460400000,1,categoryid,1338\n999000000000,1,available,1\n", "properties/part1.csv")
    save(header + "1431226800000,1,categoryid,9\n1431226800000,1,available,0\n", "properties/part2.csv")
    assert read_items(tmp_path / "properties") == {"1": (None, False, {"categoryid": ["1338"]})}


def test_movielens_100k(read_items):
    line = "1|Misérables (1995)|01-Jan-1995||http://example.com|0|1" + "|0" * 16 + "|1\n"
    items = read_items(line.encode("latin-1"), preset="movielens-100k.toml")
    assert items == {"1": ("Misérables (1995)", None, {"genres": ["Action", "Western"]})}


def test_h_and_m(read_items):
    items = read_items(
        "article_id,product_code,prod_name,detail_desc\n0108775015,0108775,Strap top,Jersey.\n"
    )
    assert items == {"0108775015": ("Strap top", None, {"product_code": ["0108775"]})}


def test_an_items_several_rows_merge_in_any_order(read_items):
    rows = ["A,Mug,no,red\n", "A,Cup,in stock,tall\n"]
    expected = {"A": ("Cup", True, {"tag": ["red", "tall"]})}
    assert read_items("id,name,available,tag\n" + "".join(rows)) == expected
    assert read_items("id,name,available,tag\n" + "".join(reversed(rows))) == expected


def test_the_longest_list_is_cut_first(read_items):
    items = read_items("id,a,z\nA,v|w|x|y,last\n", "catalog.max_features=3")
    assert items["A"][2] == {"a": ["v", "w"], "z": ["last"]}


def test_lists_maps_and_nested_fields(read_items, tmp_path):
    line = '{"id": 1, "tags": ["a", "b"], "maker": {"country": "FR"}, "in_stock": false}\n'
    assert read_items(line, name="items.jsonl") == {
        "1": (None, False, {"maker.country": ["FR"], "tags": ["a", "b"]})
    }
    row = {"item_id": "A", "title": "Mug", "in_stock": True, "features": [("tag", ["a", "b"])]}
    pq.write_table(pa.Table.from_pylist([row], CATALOG), tmp_path / "items.parquet")
    assert read_items(tmp_path / "items.parquet") == {"A": ("Mug", True, {"tag": ["a", "b"]})}


def test_a_list_of_ids_is_a_catalog(read_items):
    assert read_items("item_id\nA\n") == {"A": (None, None, {})}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("id,stock\nA,soon\n", "soon does not say"),
        ("code,name\nA,Mug\n", "catalog.item"),
        ("code,label,kind\nA,Mug,Product\nB,Tea,Service\n", "Its columns are code, label, kind"),
        ("id,sku\n1,A\n", "id and sku"),
        ("id,name\n", "no items"),
    ],
)
def test_an_unclear_catalog_gets_a_message(read_items, text, message):
    with pytest.raises(CobuyError, match=message):
        read_items(text)


def test_the_log_fills_a_catalogs_gaps_with_what_it_had_said_by_the_cutoff(spark, save):
    log = "user,item,time,title,brand\nann,A,1e9,Old,Acme\nann,B,1e9,Tea,Acme\nann,B,2e9,Chai,Acme\nann,C,2e9,Pot,\n"
    settings = Settings()
    _, about_items = read_sources(
        spark, locate([save(log.replace("e9", "0" * 9))], None, settings).events, settings
    )
    items, _ = read_catalog(
        spark, locate([], save("id,name,brand\nA,Mug,Best\n", "items.csv"), settings).items, settings
    )

    def known(cutoff):
        rows = Catalog(updated(GIVEN.empty_table(), items), about_items, settings, cutoff).table.to_pylist()
        return [(row["title"], dict(row["features"]).get("brand"), row["listed"]) for row in rows]

    assert known(None) == [("Mug", ["Best"], True), ("Chai", ["Acme"], False), ("Pot", None, False)]
    assert known(15 * 10**14) == [("Mug", ["Best"], True), ("Tea", ["Acme"], False)]


def column(items, name):
    return dict(zip(items["item_id"].to_pylist(), items[name].to_pylist(), strict=True))


def test_shopifys_variants_take_their_products_fields(catalog_of, read_items):
    text = (
        "Handle,Title,Tags,Published,Option1 Value,Variant SKU,Variant Inventory Tracker,Variant Inventory Qty,"
        "Variant Inventory Policy,Variant Price,Image Src,Status\n"
        'tee,Tee,"red, tall",true,S,TEE-S,shopify,0,deny,9,a.jpg,active\n'
        "tee,,,,M,,shopify,0,continue,9,,\n"
        + "tee,,,,,,,,,,b.jpg,\n" * 20
        + "cap,Cap,,false,Default Title,,,0,deny,5,,draft\n"
    )
    shared = {"Handle": ["tee"], "Tags": ["red", "tall"]}
    assert read_items(text) == {
        "Cap": ("Cap", True, {"Handle": ["cap"]}),
        "TEE-S": ("Tee", False, shared | {"Option1 Value": ["S"]}),
        "Tee - M": ("Tee", True, shared | {"Option1 Value": ["M"]}),
    }
    assert column(catalog_of(text), "status") == {"Cap": "draft", "TEE-S": None, "Tee - M": None}


@pytest.mark.parametrize(
    ("text", "statuses"),
    [
        ("id,status\nA,Active\nB,ARCHIVED\nC,draft\nD,sale\n", [None, "archived", "draft", None]),
        ("id,is_active,deleted\nA,1,0\nB,false,\nC,,yes\n", [None, "hidden", "archived"]),
        ("id,published\nA,1999\nB,2001-05-01\n", [None, None]),
        ("id,name\nA,Axe\nGrand Total,\nTOTAL,Total yogurt\n", [None, "total row", None]),
        (
            "ID,SKU,Published,Visibility in catalog\n1,A,1,visible\n2,B,-1,visible\n3,C,0,visible\n4,D,1,hidden\n",
            [None, "draft", "hidden", "hidden"],
        ),
        ("sku,attribute_set_code,product_online\nA,Top,1\nB,Top,2\n", [None, "hidden"]),
    ],
)
def test_what_is_not_for_sale(catalog_of, text, statuses):
    assert catalog_of(text)["status"].to_pylist() == statuses


def test_numbers_as_spreadsheets_write_them(catalog_of):
    text = "id;Sale Price;Weight;brand_id;created_at\nA;1.234 €;0,5;7;1970-01-02\nB;4,50 €;n/a;8;\n"
    assert {item: dict(pairs) for item, pairs in column(catalog_of(text), "numbers").items()} == {
        "A": {"price": 1234, "sale price": 1234, "weight": 0.5, "created_at": 86400},
        "B": {"price": 4.5, "sale price": 4.5},
    }


@pytest.mark.parametrize("name", ["embedding", "clip"])
@pytest.mark.parametrize(
    "spelling", ["[0.5, -1.25, 2e-1, 3.0]", "0.5|-1.25|0.2|3", "[ 0.5 -1.25\n 0.2 3. ]", list]
)
def test_vectors_are_no_features(catalog_of, tmp_path, name, spelling):
    vector = [0.5, -1.25, 0.2, 3]
    if spelling is list:
        rows = pa.table({"id": ["A", "B"], name: [vector, None], "tags": [[1, 2, 3, 4]] * 2})
        pq.write_table(rows, content := tmp_path / "items.parquet")
    else:
        content = f'id,{name},tags\nA,"{spelling}",1|2|3|4\nB,,1|2|3|4\n'
    items = catalog_of(content)
    assert column(items, "vector") == {"A": pytest.approx(vector), "B": None}
    assert items["features"].to_pylist() == [[("tags", ["1", "2", "3", "4"])]] * 2


def test_vectors_of_two_lengths_are_refused(catalog_of):
    with pytest.raises(CobuyError, match="from 2 to 3 numbers"):
        catalog_of("id,vector\nA,1|2\nB,1|2|3\n")


def test_feature_values_take_their_commonest_spelling(read_items):
    text = "id,brand\nA,Café\nB,CAFÉ\nC,Cafe\u0301\nD,Cafe\n"
    assert [about["brand"] for *_, about in read_items(text).values()] == [["Café"]] * 3 + [["Cafe"]]
    assert read_items(text, "catalog.merge_case=false")["B"][2] == {"brand": ["CAFÉ"]}


def test_a_file_of_prices_and_stock_changes_only_those(catalog_of):
    full = updated(GIVEN.empty_table(), catalog_of("id,name,price,grams,status\nA,Axe,5,900,draft\n"))
    [item] = updated(full, catalog_of("id,price,in_stock\nA,6,no\n")).to_pylist()
    assert (item["title"], item["status"], item["in_stock"]) == ("Axe", "draft", False)
    assert dict(item["numbers"]) == {"grams": 900, "price": 6}
