"""What a file says twice must agree, and the look of its data chooses no reading."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import fastmetrics as fm
from tests.commands.conftest import write

RUN = "recsys --run run.csv --test test.csv -k 1"
CONFIDENCE = "target,prediction_label,prediction_score / 0,0,.95 / 0,0,.9 / 0,1,.55 / 1,1,.85 / 1,1,.7 / 1,0,.6"


def test_graded_qrels_give_trec_evals_ndcg(command):
    write("run", "q Q0 a 1 2 x / q Q0 b 2 1 x")
    write("qrels", "q 0 a 1 / q 0 b 3")
    line = "recsys --run run --test qrels"
    assert command.json(line)["ndcg"]["10"] == pytest.approx(0.796708, abs=1e-6)
    assert ["gain", "linear"] in [row.split() for row in command(line).out.splitlines()]
    write("test.csv", "user,item,rating / q,a,1 / q,b,3")
    assert command.json("recsys --run run --test test.csv")["ndcg"]["10"] == 1


def test_beir_drops_the_document_with_its_querys_id(command):
    Path("run.json").write_text('{"a1": {"a1": 0.99, "b1": 0.8}}')
    write("test.tsv", "query-id\tcorpus-id\tscore / a1\tb1\t1")
    write("qrels", "a1 0 b1 1")
    np.savez("model.npz", user_factors=[[1.0]], item_factors=[[0.99], [0.8]])
    write("queries.txt", "a1")
    write("docs.txt", "a1 / b1")
    for ranking in ("--run run.json", "--users model.npz --items model.npz --user-ids queries.txt --item-ids docs.txt"):
        flags = ["test.tsv", "test.tsv --identical-ids keep", "qrels", "qrels --identical-ids drop"]
        found = [command.json(f"recsys {ranking} --test {each}")["ndcg"]["10"] for each in flags]
        assert found == pytest.approx([1, 0.63093, 0.63093, 1], abs=1e-5)


def test_a_rank_and_a_score(command):
    write("run.csv", "qid,docno,rank,score / q,a,0,0.1 / q,b,1,0.9")
    write("test.csv", "user,item / q,b")
    assert command.fixed(RUN, "--score-column score")["recall"] == {"1": 1}
    assert command.fixed(RUN, "--rank-column rank")["recall"] == {"1": 0}
    write("run.csv", "qid,docno,rank,score / q,a,1,0.9 / q,b,0,0.9 / q,c,2,0.1")
    assert command.json(RUN)["recall"] == {"1": 1}


def test_times_are_not_items(command):
    write("test.txt", " / ".join(f"{user} {user} {1600000000 + user}" for user in range(102)))
    write("run.csv", "user,item / " + " / ".join(f"{user},{user}" for user in range(102)))
    fix = "--test-format no-header --test-columns user=1,item=2"
    assert command.fixed("recsys --run run.csv --test test.txt", fix)["recall"] == {"10": 1}


def test_falling_scores_are_not_ms_marcos_ranks(command):
    write("run.txt", "1 10 3 / 1 11 2 / 1 12 1")
    write("qrels", "1 0 10 1")
    fix = "--run-format no-header --run-columns user=1,item=2,score=3"
    assert command.fixed("recsys --run run.txt --test qrels", fix)["mrr"] == {"10": 1}


def test_an_unused_column_that_falls_down_every_list(command):
    write("run.csv", "user,item,v / u,b,2 / u,a,1")
    write("test.csv", "user,item / u,b")
    assert command.fixed(RUN, "--score-column v")["recall"] == {"1": 1}


def test_grades_that_are_words(command):
    write("test.csv", "query_id,product_id,esci_label / q,a,E / q,b,I")
    write("run.csv", "user,item / q,b / q,a")
    assert "--grades" in command.error(RUN)
    assert command.json(f"{RUN} --grades E=1,I=0")["ndcg"] == {"1": 0}
    write("test.csv", "query_id,product_id,title / q,a,Red shoes / q,b,No")
    assert command.json(RUN)["ndcg"] == {"1": 1}


def test_several_items_in_a_cell(command):
    write("test.csv", "customer_id,article_id / u1,11 12 / u2,14")
    write("run.csv", "user,item / u1,11 / u1,12 / u2,14")
    assert command.fixed("recsys --run run.csv --test test.csv", "--split-items")["recall"] == {"10": 1}
    for name in ("run.csv", "test.csv"):
        write(name, "user,item / u1,Toy Story 2 / u2,Heat / u3,12 Angry Men")
    assert command.json(RUN)["recall"] == {"1": 1}


@pytest.mark.parametrize("suffix", ["npz", "pt"])
def test_a_saved_model(command, suffix):
    write("test.csv", "user,item / 0,1")
    line = f"recsys --users model.{suffix} --items model.{suffix} --test test.csv -k 1"

    def save_model(**arrays):
        if suffix == "npz":
            np.savez("model.npz", **arrays, regularization=0.1)
            return
        torch = pytest.importorskip("torch")
        torch.save({"epoch": 3, "state_dict": {key: torch.tensor(each) for key, each in arrays.items()}}, "model.pt")

    save_model(user_factors=[[1.0]], item_factors=[[1.0], [2.0]])
    assert command.json(line)["recall"] == {"1": 1}
    assert command.json(f"{line} --exclude-item 1")["recall"] == {"1": 0}
    layers = {"embedding_user.weight": [[1.0]], "embedding_item.weight": [[1.0], [2.0]]}
    save_model(**layers, **{"item_bias.weight": [[5.0], [0.0]]})
    assert command.json(line)["recall"] == {"1": 0}
    assert command.json(f"{line} --keys item_bias=none")["recall"] == {"1": 1}
    save_model(P=[[1.0]], Q=[[1.0], [2.0]])
    assert "--keys users=..." in command.error(line)
    prefix = "state_dict_" * (suffix == "pt")
    assert command.json(f"{line} --keys users={prefix}P,items={prefix}Q")["recall"] == {"1": 1}


def test_a_frame_with_unused_periods_and_intervals():
    run = pd.DataFrame({"user": ["u"], "item": ["a"]})
    test = run.assign(month=pd.period_range("2020-01", periods=1, freq="M"), band=pd.cut([1], 2))
    assert fm.recsys.from_run(run, test).recall == {10: 1}


def test_a_score_that_is_the_confidence_in_the_predicted_label(command):
    write("t.csv", CONFIDENCE)
    assert command.fixed("roc t.csv", "--confidence-column prediction_score")["auc"] == pytest.approx(8 / 9)
    assert command.fixed("roc t.csv", "--score-column prediction_score")["auc"] == pytest.approx(1 / 3)
    write("t.csv", CONFIDENCE.replace("prediction_score", "confidence"))
    assert command.fixed("roc t.csv", "--confidence-column confidence")["auc"] == pytest.approx(8 / 9)
    write("t.csv", "label,pred,probability / a,a,.9 / b,b,.8 / c,b,.6 / b,c,.7")
    assert "disagree" in command.error("roc t.csv --positive b")
    write("t.csv", "target,y_pred,score / 0,0,.1 / 0,1,.4 / 1,1,.8 / 1,0,.2")
    assert command.json("roc t.csv")["auc"] == 0.75


@pytest.mark.parametrize("prefix", ["prediction_score_", "p", "model_probability_of_class_"])
def test_columns_that_were_sorted_as_text(command, prefix):
    table = pd.DataFrame(np.eye(11)).add_prefix(prefix).sort_index(axis=1)
    table.assign(label=range(11)).to_csv("t.csv", index=False)
    for flags in ("", f"--score-column {prefix}0..{prefix}9"):
        assert command.json(f"classify t.csv {flags}")["accuracy"] == 1


def test_the_alphabet_does_not_number_classes(command):
    write("t.csv", "label,p_cancer,p_healthy / 1,.9,.1 / 0,.2,.8")
    assert command.fixed("roc t.csv", "--score-column p_cancer")["auc"] == 1
    assert "--score-column" in command.error("classify t.csv")


def test_two_columns_in_a_table_are_binary(command):
    write("t.csv", "label,p0,p1 / 0,.9,.1 / 0,.8,.2 / 0,.7,.3 / 1,.6,.4 / 0,.1,.9")
    assert command.json("classify t.csv")["roc"]["average_precision"] == 0.5
    assert command.json("roc t.csv --plot roc.png")["average_precision"] == 0.5
    assert command.json("roc t.csv --average macro")["average_precision"] == pytest.approx(0.725)
    assert "AUC" in command("classify t.csv").out


def test_a_missing_label(command):
    write("t.csv", "y_true,y_pred / cat,cat / NA,NA / dog,cat")
    assert len(command.fixed("classify t.csv", "--as-given")["classes"]) == 3
    write("t.csv", "y_true,y_pred / None,None / Mild,Severe")
    assert command.json("classify t.csv")["accuracy"] == 0.5
    write("t.csv", "label,score / spam,.9 / ham,.1 / NA,.95")
    assert "missing value" in command.error("roc t.csv --positive spam")


def test_a_table_without_a_header(command):
    write("t.txt", "a target 0.9 / b nontarget 0.2 / c target 0.1")
    assert "--no-header" in command.error("roc t.txt")
    flags = "--no-header --target-column 2 --score-column 3 --positive target"
    assert command.json(f"roc t.txt {flags}")["auc"] == 0.5
    write("t.csv", "0,0,.9,.1 / 1,0,.6,.4")
    assert command.json("classify t.csv --no-header --target-column 1 --pred-column 2")["accuracy"] == 0.5
    assert command.json("topk t.csv --no-header --target-column 1 --score-column 3..4")["ranks"] == [1, 2]
    write("t.csv", "label,pred / 0,0")
    assert "pass --header" in command.error("classify t.csv --no-header --target-column 1 --pred-column 2")


def test_asvspoof(command, data, expected):
    flags = "--no-header --target-column 3 --score-column 4 --positive spoof"
    result = command.json(f"roc {flags}", data / "asvspoof/scores.txt.gz")
    assert result["auc"] == pytest.approx(expected["asvspoof"]["auc"], abs=1e-7)


def save_sides(query, gallery):
    np.savez("q.npz", features=np.eye(2), **query)
    np.savez("g.npz", features=[[0.5, 0.6], [1, 0.1], [0.1, 1]], **gallery)


def test_ids_and_the_names_of_images(command):
    queries, gallery = ["0005_c1s1.jpg", "0009_c1s1.jpg"], ["0002_c2s1.jpg", "0005_c2s1.jpg", "0009_c2s1.jpg"]
    save_sides({"ids": [0, 1], "cams": [1, 1], "paths": queries}, {"ids": [0, 1, 2], "cams": [2] * 3, "paths": gallery})
    assert command.fixed("reid q.npz g.npz", "--labels-from-names")["map"] == 1
    assert command.fixed("reid q.npz g.npz", "--no-labels-from-names")["map"] < 0.5
    save_sides({"ids": [1, 2], "cams": [0, 0], "paths": queries}, {"ids": [0, 1, 2], "cams": [1] * 3, "paths": gallery})
    assert command.json("reid q.npz g.npz")["map"] == 1
    save_sides({"ids": [1, 2], "cams": [0, 0], "paths": queries}, {"ids": [0, 1, 2], "cams": [0] * 3, "paths": gallery})
    assert "share a camera" in command.error("reid q.npz g.npz")
    save_sides({"ids": [1, 2], "paths": queries}, {"ids": [0, 1, 2], "paths": ["-1_c1s1.jpg", *gallery[1:]]})
    assert "which images are junk" in command.error("reid q.npz g.npz")


@pytest.mark.parametrize(
    "name", ["{:04}_000_{:02}_0101noon_0001_0.jpg", "{:04}C{}T0001F001.jpg", "{:03}_1_c{}_0158.png"]
)
def test_cameras_in_the_names_of_other_sets(command, name):
    queries = [name.format(7, 1), name.format(8, 1)]
    gallery = [name.format(7, 2), name.format(7, 1), name.format(8, 2)]
    save_sides({"ids": [7, 8], "paths": queries}, {"ids": [7, 7, 8], "paths": gallery})
    assert command.fixed("reid q.npz g.npz", "--labels-from-names")["settings"]["cameras"]
    assert command("reid q.npz g.npz --no-cams").out.split()[-3:] == ["camera", "rule", "off"]


def test_queries_that_would_find_themselves(command, rng):
    rows, ids = rng.standard_normal((60, 4)), np.arange(60) % 10
    np.savez("e.npz", features=rows, ids=ids)
    np.savez("part.npz", features=rows[:20], ids=ids[:20])
    for line in ("reid e.npz e.npz", "verify e.npz e.npz", "reid part.npz e.npz", "reid e.npz e.npz --expand-queries"):
        assert "--leave-one-out" in command.error(line)
        assert command.fixed(line, "--self-matches keep")
    codes = np.sign(rng.standard_normal((10, 16)))[ids]
    np.savez("e.npz", features=np.where(np.arange(60)[:, None] < 50, codes, -codes), ids=ids)
    np.savez("part.npz", features=codes[:20], ids=ids[:20])
    assert command.json("reid part.npz e.npz")["cmc"][0] == 1


@pytest.mark.parametrize("lines", ["1, / 2,", "id, / 1, / 2,", "pid;; / 1;; / 2;;", "a/x.jpg 1 / a/y 2.JPG\t2"])
def test_lists_of_ids(command, lines):
    np.save("d.npy", [[0, 1, 1], [1, 0, 1]])
    write("q.txt", lines)
    write("g.txt", "1 / 2 / 3")
    assert command.json("reid --distances d.npy --query-ids q.txt --gallery-ids g.txt")["map"] == 1


def test_a_plain_result_against_one_with_expanded_queries(command, rng):
    np.savez("e.npz", features=rng.standard_normal((40, 4)), ids=np.arange(40) % 10)
    for name, flags in (("plain", ""), ("expanded", "--expand-queries")):
        Path(f"{name}.json").write_text(command(f"reid e.npz --leave-one-out {flags} --json").out)
    assert "mAP" in command("compare plain.json expanded.json --table").out


def test_labels_as_a_spreadsheet_may_leave_them(command):
    write("t.csv", "y_true,y_pred / \N{MINUS SIGN}1,-1 / \N{FULLWIDTH DIGIT ONE},1")
    assert command.json("classify t.csv")["accuracy"] == 1
    write("t.csv", "y_true,y_pred / #DIV/0!,0 / 0,0")
    assert "missing value" in command.error("classify t.csv")
    write("t.csv", "y_true,confidence / 1,0.9 / 0,0.8")
    for line in ("classify t.csv --pred-labels 1=0", "roc t.csv --confidence-column confidence"):
        assert "no column named pred" in command.error(line)
