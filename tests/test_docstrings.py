"""Every public name has a numpydoc docstring, real types, and an example that runs."""

import doctest
import importlib
import inspect
import os
import typing
from pathlib import Path

import numpy as np
import pytest

import fastmetrics as fm
from fastmetrics.core.docstrings import parameters_of
from fastmetrics.results.accumulators import BaseAccumulator

DROP_INS = {
    "fastreid": ["evaluate_rank"],
    "implicit": ["ranking_metrics_at_k"],
    "pytorch_fid": ["calculate_frechet_distance"],
    "torchmetrics": ["Metric"],
    "transformers": ["ComputeMetrics"],
    "torchreid": ["evaluate_rank", "re_ranking"],
    "ufld": ["AccTopk", "MultiLabelAcc"],
}


def public_names():
    for name in fm.__all__:
        value = getattr(fm, name)
        if inspect.ismodule(value):
            yield from ((f"{name}.{own}", getattr(value, own)) for own in value.__all__)
        else:
            yield name, value
    for host, names in DROP_INS.items():
        module = importlib.import_module(f"fastmetrics.dropin.{host}")
        yield from ((f"dropin.{host}.{name}", getattr(module, name)) for name in names)
    yield "BaseAccumulator", BaseAccumulator


PUBLIC = dict(public_names())
CALLED = {
    name: value
    for name, value in PUBLIC.items()
    if inspect.isfunction(value) or (issubclass(value, BaseAccumulator) and value is not BaseAccumulator)
}


@pytest.fixture
def process_group(tmp_path):
    import torch.distributed

    torch.distributed.init_process_group("gloo", (tmp_path / "store").as_uri(), rank=0, world_size=1)
    yield
    torch.distributed.destroy_process_group()


@pytest.mark.parametrize("name", [name for name, value in PUBLIC.items() if name in CALLED or ">>>" in value.__doc__])
def test_the_example_runs(name, monkeypatch, tmp_path, request):
    monkeypatch.chdir(tmp_path)
    if name.startswith("distributed"):
        request.getfixturevalue("process_group")
    known = {"fm": fm, "np": np, "os": os, "Path": Path}
    example = doctest.DocTestParser().get_doctest(inspect.getdoc(PUBLIC[name]), known, name, None, 0)
    report = []
    failed, attempted = doctest.DocTestRunner().run(example, out=report.append)
    assert attempted and not failed, "".join(report)


@pytest.mark.parametrize("name", CALLED)
def test_help_lists_every_parameter(name):
    parameters = inspect.signature(CALLED[name]).parameters
    assert list(parameters_of(CALLED[name])) == list(parameters)
    assert not [each for each in parameters.values() if each.kind is each.VAR_KEYWORD]


@pytest.mark.parametrize("name", [name for name, value in CALLED.items() if inspect.isfunction(value)])
def test_no_result_is_of_any_type(name):
    returned = inspect.signature(CALLED[name]).return_annotation
    assert returned not in (typing.Any, inspect.Signature.empty)
    assert returned is None or "\nReturns\n" in inspect.getdoc(CALLED[name])
