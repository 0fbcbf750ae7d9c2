"""Each adapter runs inside its real framework, beside that framework's own evaluator.

``make test`` collects these files before the peers are installed, so they import a framework only inside a test.
"""

import pytest


@pytest.fixture(autouse=True)
def seeded():
    pytest.importorskip("torch").manual_seed(0)


def clusters(classes, rows, width=16, noise=1.0):
    import torch

    labels = torch.randint(classes, (rows,))
    return torch.randn(classes, width)[labels] + noise * torch.randn(rows, width), labels
