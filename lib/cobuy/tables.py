"""The names and schemas of the Delta tables under OUT, and the values that their columns share."""

import pyarrow as pa

FORMAT_VERSION = 2

USER = "user_id"
ITEM = "item_id"
EVENT = "event"
TIME = "timestamp"
BASKET = "basket_id"
QUANTITY = "quantity"
RATING = "rating"
RUN = "run_id"
SOURCE_FILE, ALSO_IN = "source_file", "also_in"
EMAIL, ANONYMOUS, OCCURRENCE = "email", "anonymous_id", "occurrence"
RELATIONSHIP = "relationship"

# These can hold a user's id, so Delta's log gets no statistics of them. Many shops build order ids from it.
PERSONAL = (USER, EMAIL, ANONYMOUS, "similar_user_id", "key", "raw", "alias", BASKET)

# events.event. Any other event type is stored under its own name, in lower case.
PURCHASE, CART, VIEW, RETURN = "purchase", "cart", "view", "return"
IDENTIFY = "identify"  # has no item, and only says that its ids are one person's

# items.status is null on what is for sale.
DRAFT, HIDDEN, ARCHIVED, TOTAL_ROW = "draft", "hidden", "archived", "total row"

# vertices.kind. A feature's kind is the name of its catalog column.
USER_KIND, ITEM_KIND, TITLE_KIND = "user", "item", "title"

# edges.relationship
PURCHASES, CARTS, VIEWS = "PURCHASES", "CARTS", "VIEWS"
RETURNS, DISLIKES, TOUCHES = "RETURNS", "DISLIKES", "TOUCHES"
HAS_FEATURE, SIMILAR = "HAS_FEATURE", "SIMILAR"
INTERESTS = (PURCHASES, CARTS, VIEWS)  # the strongest first
REJECTIONS = (RETURNS, DISLIKES)
# What each value of recommend.exclude keeps off a user's list.
EXCLUDED = {"none": (), "bought": (*REJECTIONS, PURCHASES), "seen": (*REJECTIONS, *INTERESTS, TOUCHES)}

# similar_items.relation
ALSO_BOUGHT, ALSO_VIEWED, BOUGHT_TOGETHER = "also_bought", "also_viewed", "bought_together"
SIMILAR_CONTENT, RELATED, COMPLEMENTS = "similar_content", "related", "complements"

# recommendations.source is the model's name, or this on a row that fills a short list.
FALLBACK = "popular"
# metrics.model, for the baseline that lists each user's own most frequent items.
FREQUENT = "frequent"

_TEXT, _INT, _LONG, _REAL = pa.string(), pa.int32(), pa.int64(), pa.float64()
_UTC = pa.timestamp("us", tz="UTC")


def _schema(**columns: pa.DataType) -> pa.Schema:
    return pa.schema(columns.items())


EVENTS = _schema(
    user_id=_TEXT,  # the customer id, else the email, else the anonymous id; null on a guest's order
    item_id=_TEXT,  # null on the return of a whole order, and on `identify`
    event=_TEXT,
    timestamp=_UTC,
    basket_id=_TEXT,
    quantity=_REAL,
    rating=_REAL,
    source_file=_TEXT,
    also_in=_TEXT,  # the other files that hold this event, one to a line
    email=_TEXT,
    anonymous_id=_TEXT,
    occurrence=_INT,  # 2, 3, ... on the further equal lines of one order
)
ADDED_TO_EVENTS = (EMAIL, ANONYMOUS, OCCURRENCE)  # an older table gets these with its next write
REJECTS = _schema(source_file=_TEXT, reason=_TEXT, raw=_TEXT)
CATALOG = _schema(
    item_id=_TEXT,
    title=_TEXT,
    in_stock=pa.bool_(),
    features=pa.map_(_TEXT, pa.list_(_TEXT)),
    numbers=pa.map_(_TEXT, _REAL),  # by the column's name in lower case
    vector=pa.list_(pa.float32()),  # a content embedding
    status=_TEXT,
)
ITEMS = CATALOG.append(pa.field("repeatable", pa.bool_()))  # whether its own buyers may get it again
VERTICES = _schema(id=_LONG, kind=_TEXT, key=_TEXT, degree=_LONG)
EDGES = _schema(
    src=_LONG, dst=_LONG, relationship=_TEXT, weight=_REAL, first_at=_UTC, last_at=_UTC, rating=_REAL
)
SIMILAR_ITEMS = _schema(
    item_id=_TEXT,
    relation=_TEXT,
    rank=_INT,
    similar_item_id=_TEXT,
    score=_REAL,
    cooccurrences=_LONG,
    source=_TEXT,
    run_id=_TEXT,
    lift=_REAL,
    confidence=_REAL,
)
SIMILAR_USERS = _schema(
    user_id=_TEXT, rank=_INT, similar_user_id=_TEXT, score=_REAL, cooccurrences=_LONG, run_id=_TEXT
)
RECOMMENDATIONS = _schema(
    user_id=_TEXT,
    rank=_INT,
    item_id=_TEXT,
    score=_REAL,
    source=_TEXT,
    because_item_id=_TEXT,
    shares=pa.map_(_TEXT, _INT),  # each kind of signal's percentage of a blended score
    run_id=_TEXT,
)
PLACEMENTS = RECOMMENDATIONS.insert(0, pa.field("placement", _TEXT))
REORDERS = _schema(
    user_id=_TEXT, rank=_INT, item_id=_TEXT, score=_REAL, orders=_INT, last_at=_UTC, due_at=_UTC, run_id=_TEXT
)
USER_LISTS = _schema(user_id=_TEXT, item_ids=pa.list_(_TEXT), run_id=_TEXT)
POPULAR_ITEMS = _schema(rank=_INT, item_id=_TEXT, score=_REAL, run_id=_TEXT)
TRENDING_ITEMS = POPULAR_ITEMS
POPULAR_BY_CATEGORY = _schema(category=_TEXT, rank=_INT, item_id=_TEXT, score=_REAL, run_id=_TEXT)
BLOCKED_ITEMS = _schema(item_id=_TEXT, reason=_TEXT, run_id=_TEXT)
ITEM_ALIASES = _schema(item_id=_TEXT, product_id=_TEXT)  # null for what is no product
USER_ALIASES = _schema(alias=_TEXT, user_id=_TEXT)
EMBEDDINGS = _schema(kind=_TEXT, key=_TEXT, vector=pa.list_(pa.float32()), run_id=_TEXT)
ITEM_GROUPS = _schema(item_id=_TEXT, group_id=_INT, size=_LONG, label=_TEXT, run_id=_TEXT)
CUSTOMER_SEGMENTS = _schema(user_id=_TEXT, group_id=_INT, size=_LONG, label=_TEXT, run_id=_TEXT)
METRICS = _schema(run_id=_TEXT, model=_TEXT, metric=_TEXT, k=_INT, value=_REAL, standard_error=_REAL)
RUNS = _schema(
    run_id=_TEXT,
    status=_TEXT,
    sequence=_LONG,  # the row with the greatest, among those that did not fail, is being served
    forced=pa.bool_(),
    finished_at=_UTC,
    as_of=_UTC,
    settings=_TEXT,  # JSON
    counts=pa.map_(_TEXT, _LONG),
    seconds=pa.map_(_TEXT, _REAL),
    versions=pa.map_(_TEXT, _LONG),
    weights=pa.map_(_TEXT, _REAL),
    notes=pa.list_(_TEXT),
    gates=_TEXT,  # JSON: a list of {"name", "passed", "detail"}
    format_version=_INT,
    fitted_in=_TEXT,  # on a republish, the run whose model it serves
)

SCHEMAS: dict[str, pa.Schema] = {
    "events": EVENTS,
    "rejects": REJECTS,
    "items": ITEMS,
    "item_aliases": ITEM_ALIASES,
    "user_aliases": USER_ALIASES,
    "vertices": VERTICES,
    "edges": EDGES,
    "similar_items": SIMILAR_ITEMS,
    "similar_users": SIMILAR_USERS,
    "recommendations": RECOMMENDATIONS,
    "placements": PLACEMENTS,
    "reorders": REORDERS,
    "user_lists": USER_LISTS,
    "popular_items": POPULAR_ITEMS,
    "trending_items": TRENDING_ITEMS,
    "popular_by_category": POPULAR_BY_CATEGORY,
    "blocked_items": BLOCKED_ITEMS,
    "embeddings": EMBEDDINGS,
    "item_groups": ITEM_GROUPS,
    "customer_segments": CUSTOMER_SEGMENTS,
    "metrics": METRICS,
    "runs": RUNS,
}

# These accumulate across runs. Each run replaces every other table.
INGESTED = ("events", "rejects")
SERVED = tuple(name for name in SCHEMAS if name not in (*INGESTED, "metrics", "runs"))


def conformed(rows: pa.Table, schema: pa.Schema) -> pa.Table:
    """The rows in a schema. A column that they lack, as an older cobuy's do, is null."""
    columns = [rows[name] if name in rows.column_names else pa.nulls(len(rows)) for name in schema.names]
    return pa.table(columns, schema.names).cast(schema)
