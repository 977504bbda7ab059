"""`--explain` and the model card."""

import re
import shutil

from huggingface_hub import ModelCard

from exist_ensemble import train


def test_an_explanation_has_each_vote_and_the_telling_word(command, later_run):
    text = ("--text", "the weather was nice golf this morning", "--threshold", 0.2)
    status, out, _ = command("predict", "--run", later_run, *text, "--explain")
    _, votes, words = re.split("members:\n|what each word adds to the probability of YES:\n", out)
    assert status == 0
    assert re.findall(r"/(\w+)/seed-1: task1 .*, task3 ", votes) == ["words", "encoder"]
    effect, word = words.split()[:2]
    assert (float(effect) > 0.1, word) == (True, "golf")


def test_an_unanswered_text_is_explained_by_its_reason(command):
    assert command("predict", "--text", "[removed]", "--explain")[1] == "unanswered: removed\n"


def test_the_card_is_in_the_hubs_format(mixed_run):
    card = ModelCard.load(mixed_run / "README.md")
    assert (card.data.language, card.data.pipeline_tag) == (["en", "es"], "text-classification")
    assert card.data.base_model is None  # a local folder has no page on the Hub
    assert "- The vote on task1, 80 rows: accuracy " in card.text
    assert "| task1/binary/seed-1 |" in card.text


def test_an_edited_card_is_kept(mixed_run, mixed_recipe, train_file, tmp_path):
    card = shutil.copytree(mixed_run, tmp_path / "run") / "README.md"
    before, options = card.read_text(), {"recipe": mixed_recipe, "overwrite": True}
    train(train_file, run=card.parent, overrides={"vote.method": "mean"}, **options)
    assert card.read_text() != before
    card.write_text(edited := card.read_text().replace("# An", "# Our"))
    train(train_file, run=card.parent, **options)
    assert card.read_text() == edited
