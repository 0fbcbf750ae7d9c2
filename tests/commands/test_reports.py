"""Calibration, weights, slices and folders of runs, by the commands."""

from pathlib import Path

import numpy as np
import pytest

import fastmetrics as fm
from tests.commands.conftest import write
from tests.results.test_runs import runs_of


def test_resnets_table_as_it_is(command, data, expected):
    found = command.json(f"classify {data / 'calibration/resnet110_cifar100.csv'} --plot-reliability plot.png")
    assert (found["accuracy"], found["calibration"]["ece"]) == pytest.approx(tuple(expected["calibration"].values()))
    assert found["calibration"]["brier"] is None and Path("plot.png").exists()


def test_a_confidence_that_could_be_a_score_is_not_used(command):
    write("t.csv", "label,pred,confidence / 0,0,0.1 / 1,1,0.9 / 1,0,0.4")
    assert (
        "calibration" not in command.json("classify t.csv") and "--confidence-column" in command("classify t.csv").err
    )
    assert command.json("classify t.csv --confidence-column confidence")["calibration"]["ece"] == pytest.approx(1.4 / 3)


@pytest.mark.parametrize(("name", "key"), [("classify", "accuracy"), ("roc", "auc"), ("topk -k 1", "cmc")])
def test_a_weight_counts_only_when_the_user_says(command, name, key):
    write("t.csv", "label,p0,p1,Sample Weight / 0,0.9,0.1,1 / 0,0.2,0.8,3 / 1,0.3,0.7,1 / 1,0.1,0.9,2")
    write("repeated.csv", "label,p0,p1 / 0,0.9,0.1" + " / 0,0.2,0.8" * 3 + " / 1,0.3,0.7" + " / 1,0.1,0.9" * 2)
    weighted = command.fixed(f"{name} t.csv", "--weight-column 'Sample Weight'")
    assert weighted[key] == pytest.approx(command.json(f"{name} repeated.csv")[key])
    assert np.ravel(command.fixed(f"{name} t.csv", "--weight-column none")[key])[0] == 0.75


def test_weights_in_arrays_and_a_class_named_weight(command):
    np.savez("a.npz", scores=[0.1, 0.8, 0.7], target=[0, 0, 1], weights=[1, 3, 1])
    assert command.fixed("roc a.npz", "--weight-column weights")["auc"] == 0.25
    write("t.csv", "label,size,weight / size,0.9,0.1 / weight,0.2,0.8")
    assert command.json("classify t.csv")["accuracy"] == 1


def groups(found, metric):
    return {tuple(each["labels"]): (each["size"], each["values"][metric]) for each in found["slices"]["groups"]}


def test_slices_of_a_table(command):
    write("t.csv", "label,score,site,age / 0,0.1,a,10 / 1,0.2,a,10 / 1,0.9,a,9 / 0,0.3,b,9 / 1,0.8,b,9")
    found = command.json("classify t.csv --by site --by age")
    assert list(groups(found, "accuracy").items()) == [(("a", 9), (1, 1)), (("a", 10), (2, 0.5)), (("b", 9), (2, 1))]
    assert found["slices"]["groups"][1]["intervals"]["accuracy"] == pytest.approx([0.0126, 0.9874], abs=1e-4)
    assert "site" in command("classify t.csv --by site --no-intervals").out


def test_slices_of_queries(command):
    labels = {"query_ids": [1, 2, 2], "gallery_ids": [1, 2], "query_cams": [1, 1, 2], "gallery_cams": [3, 3]}
    np.savez("d.npz", distances=[[0, 1], [0, 1], [1, 0]], query_light=["day", "night", "day"], **labels)
    write("light.txt", "day / night / day")
    assert groups(command.json("reid --distances d.npz --by cams"), "map") == {(1,): (2, 0.75), (2,): (1, 1)}
    for name in ("light", "light.txt"):
        assert groups(command.json(f"reid --distances d.npz --by {name}"), "map") == {
            ("day",): (2, 1),
            ("night",): (1, 0.5),
        }


def test_slices_of_users(command):
    write("run.csv", "user,item,rank / u,a,1 / v,a,1 / w,a,1 / x,a,1")
    write("test.csv", "user,item,country / u,a,FR / v,b,FR / w,a,DE")
    write("users.csv", "user_id,plan / w,free / v,paid / u,free")
    line = "recsys --run run.csv --test test.csv"
    assert groups(command.json(f"{line} --by country"), "recall@10") == {("DE",): (1, 1), ("FR",): (2, 0.5)}
    assert groups(command.json(f"{line} --by plan --user-table users.csv"), "recall@10") == {
        ("free",): (2, 1),
        ("paid",): (1, 0),
    }
    write("users.csv", "user_id,plan / w,free / v,paid")
    assert "such as 'u'" in command.error(f"{line} --by plan --user-table users.csv")


@pytest.mark.parametrize(
    ("line", "flag"),
    [
        ("classify t.csv --by site", "--match-case"),
        ("recsys --run t.csv --test test.csv --by site", "--compare-ids text"),
        ("reid --distances d.npz --by site", "--compare-ids text"),
    ],
)
def test_groups_that_differ_only_in_case(command, line, flag):
    write("t.csv", "user,item,score,label,site / u,a,0.2,0,south / v,a,0.9,1,South")
    write("test.csv", "user,item,site / u,a,south / v,a,South")
    np.savez("d.npz", distances=1 - np.eye(2), query_ids=[1, 2], gallery_ids=[1, 2], query_site=["south", "South"])
    refusal = command.error(line)
    assert "'South' and 'south'" in refusal and flag in refusal
    assert len(command.json(f"{line} {flag}")["slices"]["groups"]) == 2


def test_folders_of_runs_and_of_data_sets(command, rng):
    runs = {(model, data): runs_of(rng, 3, skill) for model, skill in (("v1.0", 0.8), ("v2.0", 0.6)) for data in "xy"}
    for (model, data), results in runs.items():
        Path(model, data).mkdir(parents=True)
        for seed, result in enumerate(results):
            result.save(f"{model}/{data}/{seed}.json")
    wanted = fm.compare_datasets({data: {model: runs[model, data] for model in ("v1.0", "v2.0")} for data in "xy"})
    assert command.json("compare v1.0 v2.0") == wanted.to_dict()
    assert command.json("compare v1.0/x v2.0/x --name v1.0 --name v2.0") == wanted["x"].to_dict()
    assert (
        "multicolumn" in command("compare v1.0 v2.0 --latex").out
        and command("compare v1.0 v2.0 --significant").status == 1
    )
