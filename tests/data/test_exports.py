"""Made-up files in the shapes that platforms and labelling tools write."""

import json

import pytest

from exist_ensemble import ExistError, evaluate
from exist_ensemble.data.files.columns import ReadOptions
from exist_ensemble.data.posts import read_input
from tests.data.reading import as_lines, posts_in, read

WHOLE, CUT = "The ferry leaves at ten and returns at six", "The ferry leaves at t… https://t.co/x"
V2 = {"id": "7", "text": WHOLE, "lang": "en", "author_id": "1", "created_at": "then"}
V2_RETWEET = V2 | {"text": CUT, "referenced_tweets": [{"type": "retweeted", "id": "3"}]}
V1 = {"id": 7.0, "id_str": "7", "lang": "en", "created_at": "then"}
SKEET = {"text": WHOLE, "langs": ["en-GB", "es"], "createdAt": "then"}
TOOT = {"id": "7", "language": "en", "created_at": "then", "content": f"<p>{WHOLE}</p>"}


@pytest.mark.parametrize(
    "row",
    [
        V1 | {"text": WHOLE},
        V1 | {"full_text": WHOLE},
        V1 | {"text": CUT, "extended_tweet": {"full_text": WHOLE}},
        V1 | {"full_text": CUT, "retweeted_status": {"id_str": "3", "full_text": WHOLE}},
        {"statuses": [V1 | {"text": WHOLE}], "search_metadata": {}},
        {"tweet": V1 | {"full_text": WHOLE}},
        V2 | {"text": CUT, "note_tweet": {"text": WHOLE}},
        {"data": V2, "matching_rules": [{"id": "9"}]},
        {"data": [V2], "meta": {"result_count": 1}},
        {"data": [V2_RETWEET], "includes": {"tweets": [{"id": "3", "text": WHOLE}]}},
        TOOT | {"reblog": None},
        TOOT | {"content": "", "language": None, "reblog": TOOT | {"id": "3"}},
        {"uri": "7", "cid": "c", "record": SKEET},
        {"feed": [{"post": {"uri": "7", "record": SKEET}}], "cursor": "x"},
        {"did": "d", "kind": "commit", "commit": {"cid": "7", "record": SKEET}},
    ],
)
@pytest.mark.parametrize("indent", [None, 2])
def test_an_export_gives_its_id_whole_text_language_and_time(saved, row, indent):
    [post] = posts_in(saved(json.dumps(row, indent=indent), "a.json"))
    assert (post.id, post.text, post.language, post.given["time"]) == ("7", WHOLE, "en", "then")
    assert read(saved(as_lines(row), "a.jsonl")) == read([row]) == [("7", WHOLE)]


def test_twitter_modes_may_mix_and_a_page_may_be_empty(saved):
    rows = [{"id": 1, "text": "a"}, {"meta": {"result_count": 0}}, {"id": 2, "full_text": "b"}]
    assert read(saved(as_lines(*rows), "a.jsonl")) == [("1", "a"), ("2", "b")]


def test_a_users_own_columns_are_not_replaced():
    [post] = posts_in([{"id": "mine", "time": "noon", "uri": "7", "record": SKEET}])
    assert (post.id, post.given["time"], post.text) == ("mine", "noon", WHOLE)


def test_a_twitter_archive(saved):
    rows = json.dumps([{"tweet": {"id_str": n, "full_text": "a"}} for n in "12"], indent=2)
    assert read(saved(f"window.YTD.tweets.part0 = {rows}", "tweets.js")) == [("1", "a"), ("2", "a")]


def test_reddit_joins_title_and_body_in_any_format(saved):
    rows = [
        {"id": "a", "title": "Shelf"},
        {"id": "b", "title": "Ferry", "selftext": "[removed]"},
        {"id": "c", "title": "Tea", "selftext": "Green or black?"},
    ]
    wanted = [("a", "Shelf"), ("b", "Ferry"), ("c", "Tea\n\nGreen or black?")]
    listing = {"data": {"children": [{"kind": "t3", "data": row} for row in rows]}}
    table = "id,title,selftext\na,Shelf,\nb,Ferry,[deleted]\nc,Tea,Green or black?\n"
    assert read(saved(as_lines(*rows), "RS_2020-01")) == wanted
    assert read(saved(json.dumps(listing), "a.json")) == read(saved(table)) == wanted
    assert read(saved("title,selftext,text\na,b,mine\n")) == [("1", "mine")]


def test_mastodon_loses_its_markup():
    content = '<p><a href="x">@<span>ana</span></a> 1 &lt; 2<br>so</p><p>#<b>tea</b></p>'
    row = {"id": "1", "content": content, "spoiler_text": "Maths"}
    assert read([row]) == [("1", "Maths\n\n@ana 1 < 2\nso\n#tea")]


def test_any_other_shape_is_reached_by_a_path():
    rows = [{"key": {"ids": [n]}, "data": {"words": n * 2, "text": "no"}} for n in "ab"]
    columns = {"text": "data.words", "id": "key.ids.0"}
    assert read(rows, columns=columns, where={"data.words": ["bb"]}) == [("b", "bb")]
    with pytest.raises(ExistError, match=r"no 'data\.wrds' column"):
        read(rows, columns={"text": "data.wrds"})


def test_a_row_with_its_own_text_is_not_a_page():
    assert read([{"Text": "mine", "data": [{"text": "a"}, {"text": "b"}]}]) == [("1", "mine")]


def labels(source, task="topic", **reading):
    return [
        record.cells[task] for record in read_input(source, [task], ReadOptions(**reading)).records
    ]


def annotated(number, *choices, **more):
    results = ([{"from_name": "task1", "value": {"choices": [choice]}}] for choice in choices)
    annotations = [{"result": result, **more} for result in results]
    return {"id": number, "data": {"text": "Tea"}, "annotations": annotations}


def test_label_studio_gives_the_majority_and_a_gold_leaves_out_the_rest(saved):
    rows = [
        annotated(1, "sexist", "non-sexist", "sexist"),
        annotated(2, "sexist", "non-sexist"),
        annotated(3, "sexist", was_cancelled=True),
        annotated(4),
        annotated(5, "non-sexist"),
    ]
    gold = saved(json.dumps(rows), "project.json")
    assert labels(gold, "task1") == ["sexist", "", "", "", "non-sexist"]
    kept = [row | {"task1": "sexist"} for row in rows]  # the answers of `--keep-columns`
    scores = evaluate(kept, gold, breakdown=True)["task1"]
    assert (scores["rows"], scores["accuracy"]) == (2, 0.5)


def test_label_studios_csv_has_several_choices_as_json(saved):
    file = saved('text,topic\na,tea\nb,"{""choices"": [""tea"", ""boats""]}"\n')
    assert labels(file) == ["tea", "tea,boats"]


def test_only_what_prodigy_accepted_is_a_label():
    rows = [{"text": "a", "label": "tea", "answer": a} for a in ("accept", "reject", "ignore")]
    assert labels(rows, columns={"topic": "label"}) == ["tea", "", ""]
    assert labels(rows, columns={"topic": "answer"}) == ["accept", "reject", ""]
    chosen = [{"text": "a", "accept": ["tea", "boats"], "answer": a} for a in ("accept", "ignore")]
    assert labels(chosen, columns={"topic": "accept"}) == ["tea,boats", ""]
