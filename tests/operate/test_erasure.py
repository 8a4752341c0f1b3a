from cobuy.cli import main
from cobuy.store.work import Work

SECRET = "zebra-7731"


def forget(shop, *words):
    assert main(["forget", *words, "--out", str(shop.out)]) == 0


def test_no_file_holds_a_forgotten_user_and_rollback_still_works(shop):
    shop.ingest(["ann", SECRET, "bob"])
    shop.run("mon", users=["ann", SECRET, "bob"])
    shop.run("tue", users=[SECRET, "ann", "bob"])  # another vertex number
    shop.stage("wed", users=["ann", "bob", SECRET])
    killed = Work(shop.out, "killed").folder("graph") / "vertices" / "part-0.parquet"
    for torn in (killed, shop.out / "events" / "part-torn.parquet"):
        with torn.create() as stream:
            stream.write(b"PAR1" + SECRET.encode())
    assert len(shop.files_holding(SECRET)) > 12

    forget(shop, SECRET)

    assert shop.files_holding(SECRET) == []
    for step in (lambda: 0, lambda: main(["rollback", "--out", str(shop.out)]), lambda: shop.publish("wed")):
        assert not step()
        served = shop.served()
        users = {row["id"]: row["key"] for row in served["vertices"] if row["kind"] == "user"}
        assert sorted(users[row["src"]] for row in served["edges"]) == ["ann", "bob"]
        assert [row["user_id"] for row in served["recommendations"]] == ["ann", "ann", "bob", "bob"]
        assert [row["similar_user_id"] for row in served["similar_users"]] == ["bob", "ann"]
        assert len(served["events"]) == len(served["rejects"]) == 2
    assert shop.files_holding(SECRET) == []


def test_an_item_with_the_users_id_stays(shop):
    shop.run("mon", users=["ann", "tea"])
    forget(shop, "tea")
    assert [(row["kind"], row["key"]) for row in shop.served()["vertices"]] == [
        ("item", "tea"),
        ("user", "ann"),
    ]


def test_ids_can_come_from_a_file_even_before_the_first_run(shop, tmp_path, capsys):
    shop.ingest(["ann", "bob", "o'neil, jo"])
    (tmp_path / "ids.txt").write_bytes(b"\xef\xbb\xbfann\r\n\r\n o'neil, jo \r\n")
    forget(shop, "--file", str(tmp_path / "ids.txt"))
    assert shop.column("events", "user_id") == ["bob"]
    assert "2 from events, 2 from rejects" in capsys.readouterr().out
