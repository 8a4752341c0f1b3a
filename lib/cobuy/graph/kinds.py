"""Kinds of user-item edges, as bits, so that one byte says all that a user did with an item."""

from cobuy import tables

PURCHASE, CART, VIEW, RETURN, DISLIKE, TOUCH = (1 << bit for bit in range(6))

LIKED = PURCHASE | CART | VIEW
REJECTED = RETURN | DISLIKE
BOUGHT = PURCHASE | REJECTED
SEEN = LIKED | REJECTED | TOUCH

OF_EVENT = {tables.PURCHASE: PURCHASE, tables.CART: CART, tables.VIEW: VIEW, tables.RETURN: RETURN}
RELATIONSHIPS = {
    PURCHASE: tables.PURCHASES,
    CART: tables.CARTS,
    VIEW: tables.VIEWS,
    RETURN: tables.RETURNS,
    DISLIKE: tables.DISLIKES,
    TOUCH: tables.TOUCHES,
}
