# /// script
# dependencies = ["deltalake", "numpy", "pyarrow", "scipy", "similaripy"]
# ///
"""The limit for one machine: a script from the file to Delta tables of neighbors and lists."""

import sys

import numpy as np
import pyarrow as pa
import similaripy
from deltalake import write_deltalake
from pyarrow import csv
from scipy.sparse import csr_array


def write(name, scores, owner, owners, other):
    scores = scores.tocsr()
    rows = np.repeat(np.arange(scores.shape[0]), np.diff(scores.indptr))
    order = np.argsort(rows << 32 | (2**31 - scores.data.view(np.int32).astype(np.int64)))
    ranks = np.arange(scores.nnz) - scores.indptr[rows] + 1
    columns = [owners.take(rows), ranks, items.dictionary.take(scores.indices[order]), scores.data[order]]
    write_deltalake(f"{sys.argv[2]}/{name}", pa.table(columns, [owner, "rank", other, "score"]))


ids = dict.fromkeys(["user_id", "item_id"], pa.string())
log = csv.read_csv(
    sys.argv[1], convert_options=csv.ConvertOptions(column_types=ids, include_columns=list(ids))
)
users, items = (column.combine_chunks().dictionary_encode() for column in log.columns)
history = csr_array((np.ones(len(log), np.float32), (users.indices.to_numpy(), items.indices.to_numpy())))
history.data[:] = 1
neighbors = similaripy.jaccard(history.T, k=101, verbose=False, format_output="csr")
neighbors.setdiag(0)
neighbors.eliminate_zeros()
lists = similaripy.dot_product(
    history, neighbors.T, k=20, filter_cols=history, verbose=False, format_output="csr"
)
write("similar_items", neighbors, "item_id", items.dictionary, "similar_item_id")
write("recommendations", lists, "user_id", users.dictionary, "item_id")
