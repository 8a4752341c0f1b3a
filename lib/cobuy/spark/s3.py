"""Where S3 is, by the standard AWS_* variables. Arrow, delta-rs and Hadoop each read only some of them."""

import os


def endpoint() -> str | None:
    return os.environ.get("AWS_ENDPOINT_URL_S3") or os.environ.get("AWS_ENDPOINT_URL")


def region() -> str | None:
    named = os.environ.get("AWS_REGION") or os.environ.get("AWS_DEFAULT_REGION")
    # Without one, clients would ask Amazon about a bucket that is not Amazon's.
    return named or ("us-east-1" if endpoint() else None)
