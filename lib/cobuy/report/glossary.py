"""Plain words for the names in the tables. A name that is not here is shown as it is."""

from dataclasses import dataclass

from cobuy import tables


@dataclass(frozen=True)
class Term:
    title: str
    about: str = ""


@dataclass(frozen=True)
class Words:
    """A log without purchases has no buyers and no best sellers."""

    buyers: str
    bought: str
    best_sellers: str


OF_PURCHASES = Words("buyers", "bought", "best sellers")
OF_VIEWS = Words("viewers", "viewed", "most viewed items")

# In the order in which they are shown. `{bought}` and `{best_sellers}` come from Words.
METRICS = {
    "ndcg": Term(
        "Ranking quality (NDCG)", "1 if what was {bought} next tops the list; 0 if none of it is there."
    ),
    "hit_rate": Term("Hit rate", "The share of lists with at least one item that was then {bought}."),
    "recall": Term("Recall", "Of the items that were then {bought}, the share that the list held."),
    "precision": Term("Precision", "Of the listed items, the share that were then {bought}."),
    "mrr": Term("First hit (MRR)", "1 if the first hit is in first place, 1/2 in second place, and so on."),
    "map": Term("Average precision (MAP)", "Like recall, but a hit counts for less below misses."),
    "coverage": Term("Coverage", "The share of the catalog that is in some tested list."),
    "novelty": Term(
        "Novelty", "How little known the listed items are. One more means half as many {buyers}."
    ),
    "fallback_share": Term("Filled places", "The share of places that {best_sellers} had to fill."),
    "rmse": Term(
        "Rating error (RMSE)", "How far off predicted ratings are, with large misses counting more."
    ),
    "mae": Term("Rating error (MAE)", "How far off a predicted rating is, on average."),
}
SHARES = ("hit_rate", "recall", "precision", "coverage", "fallback_share")

# By the prefix of their metrics.
TESTS = {
    "": Term(
        "Personal lists", "Some events were hidden from the model, and its lists were checked against them."
    ),
    "new_": Term(
        "New to the customer", "The same test, on items that the customer had never {bought} before."
    ),
    "repeat_": Term("Bought again", "The same test of the reorders, on repeat purchases."),
    "page_": Term("Product pages", "Whether an item's page lists the rest of a hidden order or visit."),
    "live_": Term(
        "In real use", "The lists that were served before, against the events that have come since."
    ),
}

MODELS = {
    tables.FALLBACK: "{best_sellers}",
    tables.FREQUENT: "customers' usual items",
    tables.RELATED: "product pages",
    "served": "served lists",
}

# The families of `recommendations.shares`.
SIGNALS = {
    "similar items": "It shares {buyers} with the items in the customer's history.",
    "similar customers": "Customers with much the same history {bought} it.",
    "taste": "It fits the broad pattern of all that the customer {bought}.",
    "recent activity": "It often comes with, or after, the customer's latest items.",
    "own history": "It is in the customer's own history, often or lately.",
    "buying rhythm": "By the usual gap between orders, it is due again.",
    "content": "Its title or its catalog details are like those of the customer's items.",
    "popularity": "It is among the shop's {best_sellers}, lately or of all time.",
}
OTHER_SIGNAL = "Another kind of evidence that the model weighs."

RELATIONS = {
    tables.RELATED: Term(
        "Product page", "The list for its page: the best of the others, then {best_sellers}."
    ),
    tables.BOUGHT_TOGETHER: Term("Bought together", "Items that are in the same orders."),
    tables.COMPLEMENTS: Term("Complements", "Items of another kind that are bought with it."),
    tables.ALSO_BOUGHT: Term("Also bought", "What its buyers also bought, at any time."),
    tables.ALSO_VIEWED: Term("Also viewed", "What its viewers also viewed."),
    tables.SIMILAR_CONTENT: Term("Similar content", "Items with a similar title or similar catalog details."),
}
# What a source's `cooccurrences` count.
SHARED = {
    tables.BOUGHT_TOGETHER: "order",
    tables.ALSO_BOUGHT: "buyer",
    tables.ALSO_VIEWED: "viewer",
}

# Each ends the sentence "It checks that".
GATES = {
    "input": Term("Input", "the files and the settings can be used."),
    "lists": Term("Lists", "no list is malformed."),
    "freshness": Term("Freshness", "the log reaches the day of the run."),
    "volume": Term("Volume", "the last day has about as many events as usual."),
    "backfill": Term("Backfill", "an older day does not replace a newer one."),
    "catalog": Term("Catalog", "the catalog has not shrunk sharply."),
    "users": Term("Customers", "not far fewer customers get a list than before."),
    "coverage": Term("Coverage", "not far fewer items are listed than before."),
    "accuracy_vs_popular": Term("Accuracy", "ranking quality (NDCG) is not far below a simple baseline's."),
    "accuracy_vs_last": Term("Steady accuracy", "ranking quality (NDCG) is not far below the last run's."),
}

STAGES = {
    "ingest": "reading the files",
    "graph": "building the graph",
    "similarity": "fitting the model",
    "recommend": "making the lists",
    "evaluate": "testing accuracy",
    "publish": "checking the gates",
}


def look_up(terms: dict[str, Term], name: str, words: Words = OF_PURCHASES) -> Term:
    term = terms.get(name)
    return Term(term.title, spell(term.about, words)) if term else Term(name.replace("_", " ").capitalize())


def spell(phrase: str, words: Words) -> str:
    return phrase.format_map(vars(words))
