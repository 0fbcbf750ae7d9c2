import numpy as np
import pytest
import torch

import fastmetrics as fm

pytestmark = pytest.mark.hosts
ANIMALS = ["cat", "dog", "horse", "whale", "eagle", "frog", "bee", "wolf"]
TOPICS = ["food", "sleep", "colour", "home", "young"]


@pytest.fixture
def both():
    from sentence_transformers.sentence_transformer.evaluation import InformationRetrievalEvaluator as Theirs

    from fastmetrics.dropin.sentence_transformers import InformationRetrievalEvaluator as Ours

    return Ours, Theirs


@pytest.fixture(scope="module")
def model():
    from sentence_transformers import SentenceTransformer

    return SentenceTransformer("sentence-transformers/all-MiniLM-L6-v2", device="cpu")


@pytest.fixture
def texts():
    corpus = {f"{animal}-{topic}": f"Notes on the {topic} of a {animal}." for animal in ANIMALS for topic in TOPICS}
    queries = {animal: f"What does a {animal} eat?" for animal in ANIMALS} | {"unjudged": "Why?"}
    relevant = {animal: {f"{animal}-food", f"{animal}-young", f"{ANIMALS[0]}-home"} for animal in ANIMALS}
    relevant["dog"].add("not in the corpus")
    return queries, corpus, relevant


@pytest.mark.parametrize(
    "options",
    [{}, {"corpus_chunk_size": 7, "name": "pets", "map_at_k": [2, 5], "truncate_dim": 64, "query_prompt": "Ask: "}],
)
def test_equals_the_host(both, model, texts, tmp_path, options):
    evaluators = [each(*texts, **options) for each in both]
    ours, theirs = (each(model, str(tmp_path / str(place))) for place, each in enumerate(evaluators))
    assert list(ours) == list(theirs) and ours == pytest.approx(theirs, abs=1e-12)
    assert evaluators[0].primary_metric == evaluators[1].primary_metric
    assert 0 < ours[evaluators[0].primary_metric] < 1
    tables = (np.genfromtxt(next((tmp_path / place).iterdir()), delimiter=",", skip_header=1) for place in "01")
    assert next(tables) == pytest.approx(next(tables))
    assert evaluators[0].results["cosine"].ndcg[10] == ours[evaluators[0].primary_metric]


@pytest.mark.parametrize("chunk", [3, 16, 100])
@pytest.mark.parametrize("is_dead", [False, True])
def test_each_score_and_the_hosts_order_of_ties(both, model, texts, chunk, is_dead):
    from sentence_transformers import util

    functions = {"cos": util.cos_sim, "dot": util.dot_score, "near": util.euclidean_sim}
    rows = torch.eye(384)[[0] * 40] if is_dead else torch.eye(384)[torch.randint(4, (40,))] * 2
    evaluators = (each(*texts, corpus_chunk_size=chunk, score_functions=functions, map_at_k=[12]) for each in both)
    ours, theirs = (each(model, corpus_embeddings=rows) for each in evaluators)
    assert ours == pytest.approx(theirs, abs=1e-12)


def test_the_corpus_is_encoded_in_chunks(both, model, texts, monkeypatch):
    evaluator, sizes = both[0](*texts, corpus_chunk_size=15), []
    embed = evaluator.embed_inputs
    monkeypatch.setattr(
        evaluator, "embed_inputs", lambda model, some, *more: sizes.append(len(some)) or embed(model, some, *more)
    )
    evaluator(model)
    assert sizes == [8, 15, 15, 10]


def test_refusals(both, model, texts):
    from sentence_transformers import util

    with pytest.raises(fm.InputError, match="write_predictions is not supported"):
        both[0](*texts, write_predictions=True)
    with pytest.raises(fm.InputError, match="'blocks' is not supported"):
        both[0](*texts, score_functions={"blocks": util.manhattan_sim})(model)
    with pytest.raises(fm.InputError, match="39 rows, and the corpus has 40"):
        both[0](*texts)(model, corpus_embeddings=torch.ones(39, 384))
