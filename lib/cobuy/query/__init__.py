"""Answers from the published tables, without a JVM."""

from cobuy.query.answer import Answer
from cobuy.query.groups import show_groups
from cobuy.query.items import show_item
from cobuy.query.runs import show_runs
from cobuy.query.sales import best_buyers, best_sellers, recurrent_buys
from cobuy.query.sql import show_sql
from cobuy.query.users import show_user
from cobuy.query.why import show_why

__all__ = [
    "Answer",
    "best_buyers",
    "best_sellers",
    "recurrent_buys",
    "show_groups",
    "show_item",
    "show_runs",
    "show_sql",
    "show_user",
    "show_why",
]
