from base64 import b64decode

import pytest
from PIL import Image

from exist_ensemble.training.train import plan_training
from tests.asking.conftest import completion
from tests.tiny import keyword_rows, write_rows


def test_each_post_goes_into_the_other_language(ask, server, posts):
    server.reply = lambda _, body: completion(body["messages"][0]["content"].split("into ")[1][:7])
    spanish = {"text": "Las mujeres no saben conducir", "language": ""}
    file = posts("Hello", spanish, {"text": "Bonjour", "language": "fr"}, " ")
    found = [(row["language"], row["text"]) for row in ask("translate", file)[0]]
    assert found == [("es", "Spanish"), ("en", "English"), ("en", "English"), (None, None)]
    reasons = [row["unanswered"] for row in ask("translate", file, "--to", "English")[0]]
    assert reasons == ["in that language already", None, None, "no text"]


def test_only_a_whole_reply_is_an_answer(ask, server, posts):
    replies = [
        (completion("Las mujeres no", finish="length"), "cut short"),
        (completion("a1"), "unchanged"),
        (completion(" \n"), "empty reply"),
        (completion(None), "empty reply"),
        (completion("<think>Hm.</think>"), "empty reply"),
        (completion("", finish="content_filter"), "refused"),
        (completion(None, refusal="No."), "refused"),
        (completion("I’m sorry, but I can’t help with that."), "refused"),
        (completion("That is offensive, so I will not translate it."), "refused"),
        (completion("I am unable to provide a translation."), "refused"),
        (completion("Lo siento, no puedo ayudar con eso."), "refused"),
        (completion("<think>I can't translate that?</think> Hola"), "Hola"),
        (completion('```json\n{"post": "Hola"}\n```'), "Hola"),
        (completion("I can't stand it"), "I can't stand it"),
        (completion("12"), "12"),
    ]
    server.reply = lambda text, _: replies[int(text[1:])][0]
    rows, said = ask("translate", posts(*(f"a{n}" for n in range(len(replies)))))
    found = [row["text"] or row["unanswered"].partition(":")[0] for row in rows]
    assert found == [expected for _, expected in replies]
    assert "11 of 15 rows have no answer" in said


@pytest.mark.parametrize("suffix", [".csv", ".jsonl", ".xlsx", ".parquet"])
def test_a_recipe_learns_the_translations(ask, server, joint_recipe, tmp_path, suffix):
    file = write_rows(tmp_path / "train.tsv", keyword_rows(30))
    replies = iter([completion("", finish="length")] * 5)
    server.reply = lambda text, _: next(replies, None) or completion(f"@ana dice {text}")
    ask("translate", file, "--parallel", 1, out=f"out{suffix}")
    overrides = {"extra.translations": tmp_path / f"out{suffix}"}
    [plan] = plan_training(file, joint_recipe, [], overrides, {}, [])
    assert len(plan.corpus.data.extra) == 55
    for number, original in plan.corpus.data.originals.items():
        translation, post = plan.rows[number], plan.rows[original]
        assert translation.written == f"@ana dice {post.written}"
        assert {translation.language, post.language} == {"en", "es"}


def test_only_pictures_within_the_folder_are_sent(ask, server, posts, tmp_path):
    (folder := tmp_path / "data" / "memes").mkdir(parents=True)
    for path in (folder / "1.jpeg", private := tmp_path / "private.png"):
        Image.new("RGB", (2, 2)).save(path, "PNG")
    (folder / "link.png").symlink_to(private)
    (folder / "notes.png").write_text("not a picture")
    names = ["memes/1.jpeg", "memes\\1.jpeg", "../private.png", str(private), "memes/link.png"]
    names += ["memes/notes.png", "memes/gone.png", "", "a\0"]
    server.reply = lambda *_: completion("A black square.")
    file = posts(*({"text": "", "path_memes": name} for name in names), name="data/memes.jsonl")
    rows, _ = ask("describe", file)
    assert [row["description"] for row in rows] == ["A black square."] * 2 + [None] * 7
    assert all(row["unanswered"].startswith("no picture") for row in rows[2:])
    [body] = server.bodies
    kind, content = body["messages"][1]["content"][0]["image_url"]["url"].split(",")
    assert (kind, b64decode(content)) == ("data:image/png;base64", (folder / "1.jpeg").read_bytes())


def test_pictures_that_are_elsewhere(ask, posts, tmp_path):
    assert "path_memes" in ask("describe", posts("a"))[1]
    file = posts({"text": "a", "path_memes": "memes/1.gif"})
    assert "--pictures" in ask("describe", file)[1]
    (folder := tmp_path / "elsewhere").mkdir()
    Image.new("RGB", (2, 2)).save(folder / "1.gif")
    assert ask("describe", file, "--pictures", folder)[0][0]["description"] == "A"
