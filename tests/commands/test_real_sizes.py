"""Each command as a process of its own, on files of a real size that another tool wrote, beside an independent tool."""

import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import pytrec_eval
import torch
from PIL import Image
from scipy import linalg, sparse, special
from sklearn import metrics

import fastmetrics as fm

MEASURES = {"precision": "P_10", "recall": "recall_10", "ndcg": "ndcg_cut_10", "map": "map_cut_10"}


@pytest.fixture
def process(monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)

    def run(line):
        done = subprocess.run([sys.executable, "-m", "fastmetrics", *line.split(), "--json"], capture_output=True)
        assert done.returncode == 0, done.stderr.decode()
        return json.loads(done.stdout)

    return run


def named(prefix, numbers):
    return np.strings.add(prefix, np.ravel(numbers).astype(str))


def shuffled(**columns):
    return pd.DataFrame(columns).sample(frac=1, random_state=0)


def assert_equals_trec_eval(result, run, test):
    def nested(frame, column):
        found = {}
        for user, item, value in zip(frame["user"], frame["item"], frame[column].tolist(), strict=True):
            found.setdefault(user, {})[item] = value
        return found

    theirs = pytrec_eval.RelevanceEvaluator(nested(test, "grade"), set(MEASURES.values())).evaluate(
        nested(run, "score")
    )
    for name, measure in MEASURES.items():
        ours = dict(zip(result["users"], result["per_user"][name]["10"], strict=True))
        assert ours == pytest.approx({user: values[measure] for user, values in theirs.items()})
    assert result["ndcg"]["10"] > 0.01


def test_a_trec_run_with_ties(process, rng):
    users = np.arange(3000)
    docs = (rng.integers(0, 10**6, (3000, 1)) + np.arange(150) * 977) % 10**6
    scores = rng.integers(0, 400, (3000, 100)) / 8
    run = shuffled(
        user=named("q", users.repeat(100)), zero="Q0", item=named("D", docs[:, :100]), rank=0, score=scores.ravel()
    )
    test = shuffled(
        user=named("q", users.repeat(15)),
        zero=0,
        item=named("D", docs[:, ::10]),
        grade=rng.choice([0, 0, 0, 0, 1, 3], 45_000),
    )
    run.assign(tag="bm25").to_csv("run.trec.gz", sep=" ", header=False, index=False)
    test.to_csv("qrels", sep="\t", header=False, index=False)
    assert_equals_trec_eval(process("recsys --run run.trec.gz --test qrels --gain linear"), run, test)


def test_factors_with_text_ids(process, rng):
    users, items = rng.standard_normal((2000, 16)), rng.standard_normal((3000, 16))
    user_ids, item_ids = named("u", rng.permutation(2000)), named("i", rng.permutation(3000))
    best = np.argsort(-users @ items.T)[:, :40]
    seen = shuffled(user=user_ids.repeat(5), item=item_ids[best[:, :5].ravel()])
    run = shuffled(user=user_ids.repeat(35), item=item_ids[best[:, 5:].ravel()], score=np.tile(-np.arange(35.0), 2000))
    test = run.groupby("user").head(4).assign(grade=rng.integers(1, 4, 8000))
    np.save("users", users)
    torch.save(torch.tensor(items), "items.pt")
    pd.Series(user_ids, name="user_id").to_csv("users.csv")
    np.savetxt("items.txt", item_ids, "%s")
    seen.to_parquet("train.parquet")
    test.drop(columns="score").to_csv("test.csv")
    files = "--user-ids users.csv --item-ids items.txt --test test.csv --train train.parquet"
    assert_equals_trec_eval(process(f"recsys --users users.npy --items items.pt {files} --gain linear"), run, test)


def test_gowallas_lists_as_a_shuffled_run(process, data, expected):
    users, items = (np.load(data / f"gowalla/{side}.npy") for side in ("users", "items"))
    test, train = (sparse.load_npz(data / f"gowalla/{side}.npz") for side in ("test", "train"))
    best, scores = fm.recsys.top_k(users, items, 20, exclude=train)
    run = shuffled(user=named("u", np.arange(29_858).repeat(20)), item=named("i", best), score=scores.ravel())
    test = shuffled(user=named("u", test.nonzero()[0]), item=named("i", test.nonzero()[1]))
    run.to_csv("run.csv", index=False)
    test.to_csv("test.csv", index=False)
    for result in (
        process("recsys --run run.csv --test test.csv -k 20"),
        fm.recsys.from_run(run, test, k=20).to_dict(),
    ):
        found = {f"{name}@20": result[name]["20"] for name in (*MEASURES, "mrr", "hit_rate", "hit_ratio")}
        assert found == pytest.approx({name: expected["gowalla"][name] for name in found}, abs=1e-8)


def test_reid_with_text_ids(process, rng):
    centres, sides = rng.standard_normal((500, 32)), []
    for side, rows in (("query", 1000), ("gallery", 6000)):
        ids, cams = rng.permutation(rows) % 500, rng.integers(0, 6, rows)
        features = torch.tensor(centres[ids] + rng.standard_normal((rows, 32)))
        batches = {
            "feats": features.split(64),
            "pids": named("p", ids).tolist(),
            "camids": torch.tensor(cams).split(64),
        }
        torch.save(batches, f"{side}.pt")
        sides.append((torch.nn.functional.normalize(features).numpy(), ids, cams))
    (query, query_ids, query_cams), (gallery, ids, cams) = sides
    theirs = []
    for row, label, cam in zip(query, query_ids, query_cams, strict=True):
        kept = (ids != label) | (cams != cam)
        theirs.append(metrics.average_precision_score(ids[kept] == label, gallery[kept] @ row))
    assert process("reid query.pt gallery.pt")["ap"] == pytest.approx(theirs)


def test_top_k_and_roc_of_a_table(process, rng):
    target, names = rng.integers(0, 30, 10_000), named("kind ", np.arange(30))
    scores = special.softmax(rng.standard_normal((10_000, 30)) + 2 * np.eye(30)[target], axis=1)
    table = shuffled(patient_id=np.arange(10_000), label=names[target], **dict(zip(names, scores.T, strict=True)))
    table.to_csv("t.csv", sep=";", decimal=",")
    assert process("topk t.csv -k 3")["accuracy"]["3"] == metrics.top_k_accuracy_score(target, scores, k=3)
    result = process("roc t.csv")
    assert result["auc"] == pytest.approx(metrics.roc_auc_score(target, scores, multi_class="ovr"))
    Path("new.json").write_text(json.dumps(result))
    Path("old.json").write_text(json.dumps(result | {"auc": 0.5}))
    assert process("compare old.json new.json")["auc"] == {"baseline": 0.5, "new": result["auc"], "worse": False}


def test_confusion_of_folders(process, rng):
    target = rng.integers(0, 20, (40, 24, 32), np.uint8).repeat(16, axis=1).repeat(16, axis=2)
    pred = np.roll(target, 5, axis=2) % 19
    for side, masks in (("target", np.where(target == 19, 255, target)), ("pred", pred)):
        Path(side).mkdir()
        for number, mask in enumerate(masks):
            Image.fromarray(mask).save(f"{side}/{number}.png")
    result = process("confusion --target target --pred pred --num-classes 19 --ignore-index 255")
    assert result["matrix"] == metrics.confusion_matrix(target[target < 19], pred[target < 19]).tolist()


def test_fid_of_features(process, rng):
    a, b = (rng.standard_normal((5000, 256)) @ rng.standard_normal((256, 256)) / 16 for _ in range(2))
    np.savez("a", mu=a.mean(axis=0), sigma=np.cov(a.T))
    np.save("b", b)
    root = linalg.sqrtm(np.cov(a.T) @ np.cov(b.T)).real
    theirs = np.square(a.mean(axis=0) - b.mean(axis=0)).sum() + np.trace(np.cov(a.T) + np.cov(b.T) - 2 * root)
    assert process("fid a.npz b.npy")["value"] == pytest.approx(theirs)


def test_r_precision_of_embeddings(process, rng):
    texts, true = rng.standard_normal((5000, 32)), rng.permutation(5000)[:2000]
    images = texts[true] + rng.standard_normal((2000, 32))
    np.savez("e", image_features=images, text_features=texts, true_text=true)
    nearest = metrics.pairwise_distances_argmin(images, texts, metric="cosine")
    assert process("rprecision e.npz --candidates all")["hits"] == (nearest == true).tolist()
