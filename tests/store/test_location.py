import pytest

from cobuy.errors import CobuyError
from cobuy.store.location import Location


@pytest.mark.parametrize(
    "url",
    ["s3://key:hunter2@bucket/out", "s3a://key:hun/ter2@bucket/out", "s3://bucket/out?secret_key=hunter2"],
)
def test_a_url_with_credentials_is_refused_without_repeating_them(url):
    with pytest.raises(CobuyError, match="holds credentials") as refusal:
        Location.of(url)
    assert "ter2" not in str(refusal.value)


@pytest.mark.parametrize(
    "url", ["hdfs://name:8020/users/ann@shop", "abfss://logs@account/out", "s3://logs/day=202?/part=1/*.csv"]
)
def test_ports_containers_and_globs_are_not_credentials(url):
    assert Location.of(url).uri == url


def test_an_address_with_one_slash_is_not_taken_for_a_local_folder():
    with pytest.raises(CobuyError, match="neither a path nor an address"):
        Location.of("s3:/bucket/out")


def test_an_azure_path_starts_at_the_container():
    assert Location.of("abfss://logs@shop.dfs.core.windows.net/2024/a.csv").path == "logs/2024/a.csv"


def test_an_azure_address_without_an_account_is_refused():
    with pytest.raises(CobuyError, match="CONTAINER@ACCOUNT"):
        Location.of("abfss://logs/2024").exists()


def test_a_failed_write_leaves_the_earlier_file_and_no_draft(out):
    file = out / "state.json"
    file.write_json("earlier")
    with pytest.raises(ZeroDivisionError), file.create() as stream:
        stream.write(b"half")
        raise ZeroDivisionError
    assert file.read_json() == "earlier"
    assert list(out.listing()) == [file]
