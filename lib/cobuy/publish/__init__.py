"""Gates, publishing, rollback, retention and erasure. None of it needs a JVM on a small log."""

from cobuy.publish.stage import amend, publish
from cobuy.publish.writer import writing

__all__ = ["amend", "publish", "writing"]
