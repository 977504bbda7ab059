import numpy as np
import pytest
import torch

from exist_ensemble.ensemble.head import Head
from exist_ensemble.models.transformer.loss import weighted_loss
from exist_ensemble.tasks import LATER_TASKS

HEAD = Head(tuple(LATER_TASKS.values()))
SHARES = {
    "task1": np.array([0.5, 0.5]),
    "task2": np.array([0.5, 0.25, 0.25, 0]),
    "task3": np.array([0.5, 0.5, 0.25, 0, 0, 0]),
}


def test_the_loss_is_least_at_the_annotators_shares_given_the_parent():
    target = torch.tensor(HEAD.target(SHARES))[None]
    logits = torch.zeros(1, len(HEAD.classes), dtype=torch.float64, requires_grad=True)
    optimiser = torch.optim.Adam([logits], lr=0.3)
    for _ in range(300):
        optimiser.zero_grad()
        weighted_loss(logits, target, HEAD.sections).backward()
        optimiser.step()
    learned = HEAD.probabilities(logits.detach().numpy())[0]
    assert learned == pytest.approx([0.5, 0.5, 0.5, 0.5, 0, 1, 0.5, 0, 0, 0], abs=0.02)


def test_a_task_without_a_label_teaches_nothing():
    assert not HEAD.target(SHARES | {"task3": np.zeros(6)})[:, 5:].any()
