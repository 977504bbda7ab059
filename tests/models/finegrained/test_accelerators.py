import pytest

from exist_ensemble import train
from exist_ensemble.models.finegrained import multi_task
from exist_ensemble.models.transformer import fitting
from tests.accelerator import fake_cards
from tests.models.finegrained.conftest import COLUMNS, TASK
from tests.models.test_accelerators import scores
from tests.tiny import account_rows, write_rows


@pytest.mark.filterwarnings("ignore:PyTorch was compiled without cuDNN")
@pytest.mark.parametrize("kind", ["cuda", "mps"])
def test_the_multi_label_model_starts_each_training_on_an_empty_card(
    kind, options, tmp_path, monkeypatch
):
    def train_network(*arguments):
        held.append(cards.used)
        return fitting.train_network(*arguments)

    held = []
    monkeypatch.setattr(multi_task, "train_network", train_network)
    monkeypatch.setattr("huggingface_hub.utils._cache_assets.HF_ASSETS_CACHE", tmp_path / "cache")
    posts = write_rows(tmp_path / "train.tsv", account_rows(40), COLUMNS)
    settings = {
        "adaptation.training.max_steps": 1,
        "training.num_train_epochs": 2,
        "training.use_mps_device": True,
        f"{TASK}.seeds": [1],
        f"{TASK}.retrain": True,
        f"{TASK}.topic_p.epochs": 1,
        "unlabelled.posts": 30,
    }
    with fake_cards(kind) as cards:
        run = train(posts, run=tmp_path / "run", overrides=settings, **options)
        on_card = scores(run)
    assert len(held) == 2
    assert max(held) < 2000  # a few index buffers
    assert {key[0] for key in cards.products} == {f"{kind}:0"}
    for there, here in zip(on_card, scores(run), strict=True):
        assert there["finegrained"] == pytest.approx(here["finegrained"], abs=0.02)
