"""A user's own query."""

import re

import pyarrow as pa

from cobuy.errors import CobuyError
from cobuy.query.answer import Answer
from cobuy.query.snapshot import Out, Snapshot
from cobuy.tables import SCHEMAS

MAX_ROWS = 1_000_000
# The engine takes one statement at a time, and would run COPY, INSERT and DELETE as well.
_READS = re.compile(r"(?:[\s(]|--.*\n)*+(select|with|values|describe)\b", re.IGNORECASE)


def show_sql(out: Out, query: str) -> Answer:
    """One SELECT, in Apache DataFusion's dialect, over the served run's tables."""
    if not _READS.match(query):
        raise CobuyError("`cobuy show sql` only reads. Begin the query with SELECT, WITH or DESCRIBE.")
    shop, batches, count = Snapshot(out), [], 0
    try:
        stream = shop.stream(query)
        for batch in stream:
            batches.append(batch)
            if (count := count + batch.num_rows) > MAX_ROWS:
                break
    except Exception as error:  # delta-rs raises the bare class for some mistakes in a query
        raise CobuyError(f"The query failed. {error}\nThe tables are {', '.join(SCHEMAS)}.") from error
    if count > MAX_ROWS:
        raise CobuyError(f"The query gives more than {MAX_ROWS:,} rows. Add a LIMIT, or use a Delta reader.")
    return Answer({"rows": pa.Table.from_batches(batches, stream.schema)})
