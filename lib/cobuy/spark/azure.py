"""Azure storage, as abfss://CONTAINER@ACCOUNT.dfs.core.windows.net/FOLDER, for Arrow, delta-rs and Hadoop."""

import os
from urllib.parse import urlsplit

from pyarrow import fs as arrow_fs

from cobuy.errors import CobuyError

# The names that delta-rs reads. The second is for the emulator alone, as in http://127.0.0.1:10000.
_KEY, _ENDPOINT = "AZURE_STORAGE_ACCOUNT_KEY", "AZURITE_BLOB_STORAGE_URL"


def file_system(root: str) -> arrow_fs.FileSystem:
    account, _, domain = _host(root).partition(".")
    endpoint, cloud = urlsplit(os.environ.get(_ENDPOINT, "")), domain.partition(".")[2]
    return arrow_fs.AzureFileSystem(
        account,
        account_key=os.environ.get(_KEY),
        blob_storage_authority=endpoint.netloc or f".blob.{cloud}",
        dfs_storage_authority=endpoint.netloc or f".dfs.{cloud}",
        blob_storage_scheme=endpoint.scheme,
        dfs_storage_scheme=endpoint.scheme,
    )


def storage_options(fs: arrow_fs.FileSystem) -> dict[str, str]:
    options = {_KEY: key} if (key := os.environ.get(_KEY)) else {}
    # Azurite cannot start a listing in the middle, and delta-rs would misread the log unless told.
    return options | ({"AZURE_STORAGE_USE_EMULATOR": "true"} if os.environ.get(_ENDPOINT) else {})


def hadoop_settings(address: str) -> dict[str, str]:
    # Hadoop fills the key in from each machine's environment, which keeps it out of Spark's settings.
    settings = {f"account.key.{_host(address)}": f"${{env.{_KEY}}}"} if os.environ.get(_KEY) else {}
    if (endpoint := urlsplit(os.environ.get(_ENDPOINT, ""))).netloc:
        settings |= {
            "abfs.endpoint": endpoint.netloc,
            "always.use.https": str(endpoint.scheme == "https").lower(),
            "account.hns.enabled": "false",
            "fns.account.service.type": "BLOB",
        }
    return {f"fs.azure.{key}": value for key, value in settings.items()}


def executor_variables() -> dict[str, str]:
    return {_ENDPOINT: endpoint} if (endpoint := os.environ.get(_ENDPOINT)) else {}


def _host(address: str) -> str:
    container, _, host = urlsplit(address).netloc.rpartition("@")
    if not container or "." not in host:
        raise CobuyError(
            f"{address} does not name a container and an account. "
            "Write it as abfss://CONTAINER@ACCOUNT.dfs.core.windows.net/FOLDER."
        )
    return host
