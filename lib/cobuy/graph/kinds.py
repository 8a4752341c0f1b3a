"""Relationships between users and items as bits, so that one byte says all that a user did with an item."""

from collections.abc import Iterable

from cobuy import tables

BITS = {name: 1 << bit for bit, name in enumerate((*tables.INTERESTS, *tables.REJECTIONS, tables.TOUCHES))}
PURCHASE, CART, VIEW, RETURN, DISLIKE, TOUCH = BITS.values()


def mask(relationships: Iterable[str]) -> int:
    return sum(BITS[name] for name in relationships)


INTEREST, REJECTION, ANY = mask(tables.INTERESTS), mask(tables.REJECTIONS), mask(BITS)
