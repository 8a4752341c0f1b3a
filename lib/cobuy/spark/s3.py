"""Where S3 is, by the standard AWS_* variables. Arrow, delta-rs and Hadoop each read only some of them."""

import os

from pyarrow.fs import FileSystem, S3FileSystem


def endpoint() -> str | None:
    named = os.environ.get("AWS_ENDPOINT_URL_S3") or os.environ.get("AWS_ENDPOINT_URL")
    return named and (named if "://" in named else f"https://{named}").rstrip("/")


def region() -> str | None:
    named = os.environ.get("AWS_REGION") or os.environ.get("AWS_DEFAULT_REGION")
    # Without one, clients would ask Amazon about a bucket that is not Amazon's.
    return named or ("us-east-1" if endpoint() else None)


def file_system(root: str) -> FileSystem:
    if not region():
        return FileSystem.from_uri(root)[0]
    # With a delayed open, a small file takes one request and not three.
    return S3FileSystem(region=region(), endpoint_override=endpoint() or None, allow_delayed_open=True)


def storage_options(fs: FileSystem) -> dict[str, str]:
    plain = {"AWS_ALLOW_HTTP": "true"} if (endpoint() or "").startswith("http:") else {}
    return executor_variables() | plain | {"AWS_REGION": fs.region}


def hadoop_settings(address: str) -> dict[str, str]:
    settings = {
        "endpoint": endpoint(),
        "path.style.access": endpoint() and "true",
        "endpoint.region": region(),
    }
    return {f"fs.s3a.{key}": value for key, value in settings.items() if value}


def executor_variables() -> dict[str, str]:
    variables = {"AWS_ENDPOINT_URL": endpoint(), "AWS_REGION": region()}
    return {name: value for name, value in variables.items() if value}
