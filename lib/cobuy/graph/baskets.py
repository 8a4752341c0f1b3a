"""The baskets as a matrix, which also tells whose each one is."""

import numpy as np
import pyarrow as pa
from pyspark.sql import DataFrame
from pyspark.sql import functions as F
from pyspark.sql.pandas.types import to_arrow_schema
from scipy.sparse import csr_array

from cobuy.engine import csr
from cobuy.engine.blocks import Axis
from cobuy.engine.matrix import Matrix

GUEST = 1  # the tag of a basket that counts as a customer of its own
_TAGS = 2**24 - 2  # float32 holds every integer up to 2**24


def pack_baskets(lines: DataFrame | None, most_lines: int, items: Axis) -> Matrix | None:
    """Baskets x items, from (basket, customer, dst), where a guest's `customer` is null.

    One customer's baskets are adjacent rows, and their entries hold that customer's tag. Tags are only there to
    tell one run of rows from the next: they are numbered within each block, and name nobody.
    """
    if lines is None:
        return None
    parts, width = items.engine.axis_of([1] * items.engine.block_count(most_lines)), items.size
    owner, count = F.coalesce("customer", "basket"), len(parts)
    dealt = lines.select(
        F.pmod(owner, F.lit(count)).alias("row"),
        owner.alias("owner"),
        F.col("customer").isNull().alias("is_guest"),
        "basket",
        "dst",
    )

    def block(part: range, table: pa.Table) -> csr_array:
        _, firsts, baskets = np.unique(table["basket"].to_numpy(), return_index=True, return_inverse=True)
        owners = np.unique(table["owner"].to_numpy()[firsts], return_inverse=True)[1]
        tags = np.where(
            table["is_guest"].to_numpy()[firsts], GUEST, 2 + (owners * count + part.start) % _TAGS
        )
        order = np.argsort(owners, kind="stable")
        links = csr_array((np.ones(len(baskets)), (baskets, table["dst"].to_numpy())), (len(firsts), width))[
            order
        ]
        return csr.with_values(links, csr.per_entry(links, tags[order]))

    baskets = Matrix.of_blocks(parts.pack(dealt, to_arrow_schema(dealt.schema), block), items)
    return baskets if baskets.entries else None
