# /// script
# requires-python = "==3.11.*"
# dependencies = ["rectools[catboost]==0.19.0", "pyarrow<21"]
# ///
"""RecTools' two-stage model, in memory: CatBoost ranks the candidates of BM25 neighbors, ALS and popularity.

The ranker learns from each user's last event or, in a log without times, a random one.
"""

import sys
from pathlib import Path

import numpy as np
import pandas as pd
from catboost import CatBoostRanker
from implicit.als import AlternatingLeastSquares
from implicit.nearest_neighbours import BM25Recommender
from rectools.dataset import Dataset
from rectools.model_selection import LastNSplitter
from rectools.models import ImplicitALSWrapperModel, ImplicitItemKNNWrapperModel, PopularModel
from rectools.models.ranking import (
    CandidateGenerator,
    CandidateRankingModel,
    CatBoostReranker,
    PerUserNegativeSampler,
)

CANDIDATES = 50  # from each model

events = pd.read_csv(sys.argv[1], dtype={"user_id": str, "item_id": str})
times = events.get("timestamp", np.random.default_rng(0).permutation(len(events)))
events = events.assign(datetime=pd.to_datetime(times), weight=1.0).sort_values("datetime")
dataset = Dataset.construct(events.drop_duplicates(["user_id", "item_id"]))

first_stage = (
    ImplicitItemKNNWrapperModel(BM25Recommender(K=100)),
    ImplicitALSWrapperModel(AlternatingLeastSquares(factors=64, iterations=10, alpha=10, random_state=0)),
    PopularModel(),
)
model = CandidateRankingModel(
    [CandidateGenerator(each, CANDIDATES, keep_ranks=True, keep_scores=True) for each in first_stage],
    LastNSplitter(1),
    CatBoostReranker(CatBoostRanker(iterations=200, verbose=False, allow_writing_files=False)),
    PerUserNegativeSampler(10, random_state=0),
)
lists = model.fit(dataset).recommend(dataset.user_id_map.external_ids, dataset, k=20, filter_viewed=True)
out = Path(sys.argv[2], "recommendations")
out.mkdir(parents=True)
lists.to_parquet(out / "part.parquet")
