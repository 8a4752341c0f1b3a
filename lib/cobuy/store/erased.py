"""The users that `cobuy forget` erased, remembered as keyed hashes so that no file holds their ids."""

import hashlib
import json
import re
import secrets
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, replace

import pyarrow as pa
import pyarrow.compute as pc

from cobuy.store.location import Location

_WORD_START = re.compile(r"(?<![^\W_])|(?<=\\[tnr])")
_SETS = ("ids", "spellings", "lengths")


@dataclass(frozen=True)
class Erased:
    key: bytes = b""
    ids: frozenset[str] = frozenset()
    spellings: frozenset[str] = frozenset()  # each id as CSV and JSON would write it
    lengths: frozenset[int] = frozenset()
    plain: tuple[str, ...] = field(default=(), repr=False)  # the same ids, if they are at hand; never stored

    @classmethod
    def of(cls, ids: Iterable[str]) -> "Erased":
        """Just these ids, which are found much faster than by their hashes."""
        plain = tuple(form for id in ids for form in stored_forms(id))
        return replace(cls().adding(plain), plain=plain)

    @classmethod
    def load(cls, out: Location) -> "Erased":
        if not erased_file(out).exists():
            return cls()
        stored = erased_file(out).read_json()
        ids, spellings, lengths = (frozenset(stored[name]) for name in _SETS)
        return cls(bytes.fromhex(stored["key"]), ids, spellings, lengths)

    def save(self, out: Location) -> None:
        sets = {name: sorted(getattr(self, name)) for name in _SETS}
        erased_file(out).write_json({"key": self.key.hex(), **sets})

    def __bool__(self) -> bool:
        return bool(self.ids)

    def adding(self, ids: Iterable[str]) -> "Erased":
        key, ids = self.key or secrets.token_bytes(32), {form for id in ids for form in stored_forms(id)}
        spellings = {spelling for id in ids for spelling in _spellings(id)}
        return Erased(
            key,
            self.ids | {_hash(key, id) for id in ids},
            self.spellings | {_hash(key, spelling) for spelling in spellings},
            self.lengths | {len(spelling) for spelling in spellings},
        )

    def matches(self, ids: pa.Array) -> pa.BooleanArray:
        """Which ids are erased. A null is not, and an email is in any case."""
        if self.plain:
            is_email = pc.match_substring(ids := ids.cast(pa.string()), "@")
            return pc.is_in(pc.if_else(is_email, pc.utf8_lower(ids), ids), pa.array(self.plain))
        return self._where(ids, lambda id: self._is_among(id, self.ids))

    def mentions(self, texts: pa.Array) -> pa.BooleanArray:
        """Which texts, such as rejected rows, hold an erased id as a whole word."""
        return self._where(texts, self._is_mentioned)

    def _where(self, values: pa.Array, test: Callable[[str], bool]) -> pa.BooleanArray:
        if pa.types.is_dictionary(values.type):
            values = values.cast(pa.string())
        distinct = pc.unique(values).drop_null().to_pylist() if self else []
        return pc.is_in(values, pa.array(filter(test, distinct), values.type))

    def _is_mentioned(self, text: str) -> bool:
        starts = [match.start() for match in _WORD_START.finditer(text)]
        spans = ((start, start + length) for start in starts for length in self.lengths)
        words = (text[start:end] for start, end in spans if not text[end : end + 1].isalnum())
        return any(self._is_among(word, self.spellings) for word in words)

    def _is_among(self, id: str, hashes: frozenset[str]) -> bool:
        return any(len(form) in self.lengths and _hash(self.key, form) in hashes for form in stored_forms(id))


def stored_forms(id: str) -> list[str]:
    """How a table may hold an id that someone typed. Emails are stored in lower case."""
    return list(dict.fromkeys([id, id.lower() if "@" in id else id]))


def erased_file(out: Location) -> Location:
    return out / "_state" / "erased.json"


def _hash(key: bytes, text: str) -> str:
    return hashlib.blake2b(text.encode(), key=key, digest_size=16).hexdigest()


def _spellings(id: str) -> set[str]:
    return {id, id.replace('"', '""'), json.dumps(id)[1:-1], json.dumps(id, ensure_ascii=False)[1:-1]}
