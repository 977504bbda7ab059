import pytest
import yaml

import exist_ensemble


@pytest.fixture(scope="session")
def words_run(tmp_path_factory, train_file):
    """TF-IDF, whose scores are the same in any batch, and whose workers need no torch."""
    values = {
        "members": {"words": {"backbone": "tf-idf", "languages": ["en", "es"]}},
        "tasks": {"task1": {}, "task2": {}},
    }
    (recipe := tmp_path_factory.mktemp("recipe") / "words.yaml").write_text(yaml.safe_dump(values))
    return exist_ensemble.train(train_file, recipe=recipe, run=tmp_path_factory.mktemp("run"))
