"""Made-up chats, threads and lists of posts, in the shapes that their programs write."""

import json

import pandas as pd
import pytest

from exist_ensemble.data.files.layout import ColumnError
from tests.data.reading import as_lines, layout_of, posts_in, read, texts_in

A, B = "The ferry leaves at ten, I think.", "Mañana habrá música en la plaza"
TELEGRAM = [
    {"id": 1, "type": "service", "text": "", "text_entities": []},
    {"id": 2, "type": "message", "text": [A[:4], {"text": A[4:]}], "text_entities": [{"text": A}]},
    {"id": 3, "type": "message", "text": "", "text_entities": [], "photo": "a.jpg"},
    {"id": 4, "type": "message", "text": B, "text_entities": [{"text": B}]},
]


def discord(kind, text):
    return {"type": kind, "isPinned": False, "content": text, "embeds": [{"description": "a b c"}]}


def skeet(text, *replies):
    return {"post": {"uri": text, "record": {"text": text}}, "replies": [*replies]}


def listing(*children):
    return {"kind": "Listing", "data": {"children": [{"data": child} for child in children]}}


def comment(text, replies=""):
    return {"id": text, "body": text, "subreddit": "x", "link_id": "a", "replies": replies}


def youtube(text):
    return {"id": text, "snippet": {"textDisplay": "<b>x</b>", "textOriginal": text}}


def long_tweet(text):
    note = {"note_tweet_results": {"result": {"text": text}}}
    return {"rest_id": text, "legacy": {"full_text": text[:9]}, "note_tweet": note}


SHAPES = {
    "Telegram": {"name": "Harbour", "id": 1, "type": "group", "messages": TELEGRAM},
    "Telegram's whole account": {
        "about": "Here is the data that you asked for.",
        "chats": {"list": [{"id": 1, "messages": TELEGRAM[:2]}, {"messages": TELEGRAM[3:]}]},
    },
    "Discord": {
        "channel": {"topic": "all about the boats"},
        "messages": [discord("Default", A), discord("Call", "A call."), discord("Reply", B)],
    },
    "yt-dlp": {
        "id": "v",
        "title": "A day at the harbour",
        "description": "We went to see the boats.",
        "comments": [{"id": "a", "text": A}, {"id": "b", "text": B}],
    },
    "TikTok": {
        "Comment": {"Comments": {"CommentsList": [{"comment": A}, {"comment": B}]}},
        "Profile": {"Info": {"bio": "I like the boats"}},
    },
    "TikTok's API": {"data": {"comments": [{"text": A}, {"text": B}]}, "error": {"message": ""}},
    "Messenger": {"title": "x", "messages": [{"content": A}, {"photos": []}, {"content": B}]},
    "Facebook's comments": {
        "comments_v2": [
            {"title": f"Ana commented on post {n}.", "data": [{"comment": {"comment": text}}]}
            for n, text in enumerate((A, B))
        ]
    },
    "Facebook's posts": [{"data": [{"post": t}, {"update_timestamp": 1}]} for t in (A, B)],
    "Instagram": [{"string_map_data": {"Comment": {"value": text}}} for text in (A, B)],
    "YouTube": {
        "items": [
            {"snippet": {"topLevelComment": youtube(A)}, "replies": {"comments": [youtube(B)]}}
        ]
    },
    "Reddit": [listing(comment(A, listing(comment(B), {"count": 2, "children": ["c", "d"]})))],
    "Bluesky's replies": {"thread": skeet(A, {"notFound": True, "uri": "x"}, skeet(B))},
    "Bluesky's parent": {"thread": skeet(B) | {"parent": skeet(A)}},
    "Jetstream": [
        {"did": "d", "time_us": 1, "commit": {"cid": n, "record": record}}
        for n, record in enumerate([{"subject": {}}, {"text": A}, {"text": B}])
    ],
    "Mastodon's archive": {
        "type": "OrderedCollection",
        "orderedItems": [
            {"type": "Announce", "object": "https://example.org/1"},
            *({"object": {"id": t, "attributedTo": "a", "content": f"<p>{t}</p>"}} for t in (A, B)),
        ],
    },
    "Pleroma": [{"content": f"<p>{text}</p>", "reblog": None, "text": None} for text in (A, B)],
    "Zeeschuimer": [
        {"item_id": "1", "data": long_tweet(A)},
        {
            "item_id": "2",
            "data": {
                "rest_id": "2",
                "legacy": {"full_text": "RT", "retweeted_status_result": {"result": long_tweet(B)}},
            },
        },
    ],
    "twarc": [
        {"id": 1, "text": "RT…", "referenced_tweets": [{"type": "retweeted", "text": A}]},
        {"id": 2, "text": B, "referenced_tweets": [{"type": "quoted", "text": A}]},
    ],
    "a list of texts": {"source": "forum", "said": [A, B]},
}


@pytest.mark.parametrize("name", SHAPES)
def test_posts_are_found_unaided(saved, name):
    assert texts_in(saved(json.dumps(SHAPES[name]), "a.json")) == [A, B]


def test_what_is_not_a_post_is_counted(saved):
    rows = [{"delete": {}}, {"id_str": "1", "text": A}, {"limit": {"track": 5}}]
    file = saved(as_lines(*rows), "a.jsonl")
    assert (read(file), layout_of(file).skipped) == ([("1", A)], 2)


def test_two_lists_get_a_question_and_either_can_be_named(saved):
    lists = {"asked": [{"n": 7, "text": A}], "replies to": [{"at": {"text": B}}]}
    file = saved(json.dumps(lists), "a.json")
    with pytest.raises(ColumnError, match=r"--column 'text=asked\[\]\.text'") as caught:
        read(file)
    for path, text in caught.value.candidates.items():
        assert (texts_in(file, columns={"text": path}), len(caught.value.candidates)) == ([text], 2)
    assert read(file, columns={"text": "asked[].text", "id": "asked[].n"}) == [("7", A)]
    for wrong in ("askd[].text", "asked[].txt"):
        with pytest.raises(ColumnError, match=r"has no .* column.*'asked\[\]\.text', as in"):
            read(file, columns={"text": wrong})


def test_comments_beside_a_rows_own_text_are_pointed_out():
    rows = [{"text": A, "comments": [{"text": B}]}] * 2
    assert "'comments[].text' are not read" in layout_of(rows).warnings[0]


@pytest.mark.parametrize("orient", ["columns", "index", "records", "split", "table"])
def test_pandas_json(saved, orient):
    frame = pd.DataFrame({"id": ["a", "b"], "text": [A, B]})
    assert read(saved(frame.to_json(orient=orient), "a.json")) == [("a", A), ("b", B)]


def test_a_memes_sensor_readings_are_only_a_column(saved):
    meme = {"id_EXIST": "1", "text": "lol", "path_memes": "memes/1.jpg"}
    meme["sensorial"] = {"users": [{"comment": A, "eeg": [0.5] * 300}]}
    [post] = posts_in(saved(json.dumps({"1": meme}), "EXIST2026_test.json"))
    assert (post.id, post.text, post.given["path_memes"]) == ("1", "lol", "memes/1.jpg")


@pytest.mark.parametrize(
    ("start", "notice", "picture"),
    [
        ("01/03/2025, 10:00 - ", "Ana added Bo", "<Media omitted>"),
        ("1/3/25, 9:05\u202fp.\xa0m. - ", 'Ana cambió el asunto a "a: b"', "<Multimedia omitido>"),
        ("[01.03.25, 10:00:07] ", "Harbour: \u200eMessages are encrypted.", "\u200eimage omitted"),
        ("\u200e[3/1/25, 9:05:07 PM] ", "Ana: This message was deleted", "\u200e<attached: a.jpg>"),
    ],
)
def test_whatsapp(saved, start, notice, picture):
    messages = [notice, f"Ana: {A}\r\n\r\nNote: bring tea", f"Bo: {picture}", f"+34 600: {B}"]
    file = saved("".join(f"{start}{message}\r\n" for message in messages), "chat.txt")
    posts = [(post.given["sender"], post.text) for post in posts_in(file)]
    assert posts == [("Ana", f"{A}\n\nNote: bring tea"), ("+34 600", B)]
    assert posts_in(file)[0].given["time"] == start.strip("\u200e[] -")
    assert layout_of(file).skipped == 2
