"""From data frames of interactions to a LaTeX table of three recommenders."""

import numpy as np
import pandas as pd
from scipy.sparse import csr_array
from scipy.sparse.linalg import svds

import fastmetrics as fm

USERS, ITEMS, LIKED = 2000, 500, 25
user_ids = np.array([f"user-{number}" for number in range(USERS)])
item_ids = np.array([f"film-{number}" for number in range(ITEMS)])

# Stand-ins for your own train and test frames: one row for each film that a user liked.
rng = np.random.default_rng(0)
taste = rng.normal(size=(USERS, 12)) @ rng.normal(size=(12, ITEMS)) / 2 + rng.gumbel(size=(USERS, ITEMS))
liked = np.argsort(-taste)[:, :LIKED]
interactions = pd.DataFrame({"user": user_ids.repeat(LIKED), "item": item_ids[liked.ravel()]})
test = interactions.groupby("user").sample(5, random_state=0)
train = interactions.drop(test.index)

rows, columns = pd.Index(user_ids).get_indexer(train.user), pd.Index(item_ids).get_indexer(train.item)
seen = csr_array((np.ones(len(train)), (rows, columns)), (USERS, ITEMS))
factors = {"Popularity": (np.ones((USERS, 1)), seen.sum(axis=0)[:, None])}
for rank in (4, 12):
    left, strengths, right = svds(seen, rank, random_state=0)
    factors[f"SVD, rank {rank}"] = left * strengths, right.T

results = {
    name: fm.recsys.from_embeddings(
        users, items, test, train, user_ids=user_ids, item_ids=item_ids, k=10, beyond_accuracy=True
    )
    for name, (users, items) in factors.items()
}
print(fm.compare_models(results, metrics=["recall@10", "ndcg@10", "coverage@10", "novelty@10"]).to_latex())
