"""Where platforms and labelling tools keep a post's id, whole text, language, time and labels."""

import html
import re
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from exist_ensemble.data.files.columns import TEXT_HEADERS, plain

Values = Mapping[str, Any]

ANNOTATED = "annotated"
"""The column in which a labelling tool's export says whether anyone settled a row's labels."""
ENVELOPES = {
    *("data", "statuses", "tweet", "children"),  # Twitter, Reddit and Label Studio
    *("feed", "post", "posts", "records"),  # Bluesky
    *("orderedItems", "object"),  # a Mastodon archive
}
"""The keys under which an object with no text of its own holds a post, or a page of them."""

_REMOVED = ("[removed]", "[deleted]")
_LINE_END, _TAG = re.compile(r"<br ?/?>|</p>"), re.compile(r"<[^<>]*>")


@dataclass(frozen=True)
class Platform:
    """Each field has dotted paths with spaces between them. The first that has a value counts."""

    signs: Sequence[str]
    """A file is this platform's if it has all the keys of any one of these."""
    id: str
    text: str
    language: str = ""
    time: str = ""
    title: str = ""
    """It goes before the text."""
    is_html: bool = False

    def reader(self, keys: Collection[str]) -> Callable[[Values], Values] | None:
        has_own_text = "text" in keys and "text" not in self.text.split()
        if has_own_text or not any({*sign.split()} <= {*keys} for sign in self.signs):
            return None
        fields = {
            role: paths
            for role in ("id", "language", "time")
            if (paths := getattr(self, role).split())
            and (role in paths or role not in keys)  # a user's own column stays
            and any(path in keys or path.partition(".")[0] in keys for path in paths)
        }
        parts = self.title.split(), self.text.split()

        def read(values: Values) -> Values:
            found = {role: _first(values, paths) for role, paths in fields.items()}
            texts = [text for paths in parts if (text := _first(values, paths)) is not None]
            if not all(isinstance(text, str) for text in texts):
                return found | {"text": texts[-1]}
            text = "\n\n".join(str(text) for text in texts if text not in ("", *_REMOVED))
            return found | (
                {"text": _without_tags(text) if self.is_html else text} if texts else {}
            )

        return read


PLATFORMS = {
    "Twitter": Platform(
        signs=[
            *("id_str", "full_text", "retweeted_status", "extended_tweet"),
            *("extended_tweet.full_text", "note_tweet", "author_id created_at"),
        ],
        id="id_str id",
        text="retweeted_status.extended_tweet.full_text retweeted_status.note_tweet.text "
        "retweeted_status.full_text retweeted_status.text "
        "extended_tweet.full_text note_tweet.text full_text text",
        time="created_at",
    ),
    "Reddit": Platform(
        signs=["title selftext", "subreddit title permalink", "subreddit body link_id"],
        id="id",
        title="title",
        text="selftext body",
        time="created_utc",
    ),
    "Mastodon": Platform(
        signs=["content reblog", "content spoiler_text", "content attributedTo"],
        id="id",
        title="reblog.spoiler_text spoiler_text summary",
        text="reblog.content content",
        language="reblog.language language",
        time="created_at published",
        is_html=True,
    ),
    "Bluesky": Platform(
        signs=["uri record", "uri cid value", "did commit"],
        id="uri commit.cid",
        text="record.text value.text commit.record.text",
        language="record.langs.0 value.langs.0 commit.record.langs.0",
        time="record.createdAt value.createdAt commit.record.createdAt",
    ),
}


def export_reader(sample: Sequence[Values]) -> Callable[[Values], Values] | None:
    """What gives the columns to add to each row, if these first rows are an export's."""
    keys = {key for values in sample for key in values}
    if any(isinstance(values.get("annotations"), list) for values in sample) and "data" in keys:
        return _label_studio
    answers = {str(values.get("answer")) for values in sample}
    if keys & {"label", "accept"} and answers <= {"accept", "reject", "ignore"}:
        return _prodigy
    return next(filter(None, (platform.reader(keys) for platform in PLATFORMS.values())), None)


def posts_in(values: Values, text: str) -> Iterator[Values]:
    """The object itself, or the posts of a page. `text` is where the user says that a text is."""
    held = [k for k in values if k in ENVELOPES and isinstance(values[k], dict | list)]
    if not held or _has_text(values, text):
        if values.keys() - {"meta", "errors", "__twarc"} or "meta" not in values:  # an empty page
            yield values
    elif isinstance(inner := values[held[0]], dict):
        outer = {k: v for k, v in values.items() if k != held[0] or "annotations" in values}
        post = {**outer, **_with_retweeted(inner, values)}
        yield from [post] if held[0] in outer else posts_in(post, text)
    elif all(isinstance(post, dict) for post in inner) and ("id" not in values or "type" in values):
        for post in inner:
            yield from posts_in(_with_retweeted(post, values), text)
    else:
        yield values


def value_at(values: object, path: str) -> object:
    """By a key or a dotted path, in which a number is a place in a list, from 0."""
    if isinstance(values, Mapping) and path in values:
        return values[path]
    for key in path.split("."):
        if isinstance(values, list) and key.isdecimal() and int(key) < len(values):
            values = values[int(key)]
        elif isinstance(values, dict):
            values = values.get(key)
        else:
            return None
    return values


def _has_text(values: Values, path: str) -> bool:
    texts = {plain(key) for key, value in values.items() if isinstance(value, str)}
    return bool(texts & {plain(path), *TEXT_HEADERS}) or isinstance(value_at(values, path), str)


def _first(values: Values, paths: Sequence[str]) -> object:
    """An empty value counts only where no path has a better one."""
    empty = None
    for path in paths:
        if (value := value_at(values, path)) == "":
            empty = value
        elif value is not None:
            return value
    return empty


def _objects(value: object) -> list[Values]:
    return [each for each in value if isinstance(each, dict)] if isinstance(value, list) else []


def _with_retweeted(post: Values, page: Values) -> Values:
    """Twitter's v2 cuts a retweet's text, and has the whole of it elsewhere in the page."""
    for link in _objects(post.get("referenced_tweets")):
        for tweet in _objects(value_at(page, "includes.tweets")):
            if link.get("type") == "retweeted" and tweet.get("id") == link.get("id"):
                return {**post, "retweeted_status": tweet}
    return post


def _without_tags(markup: str) -> str:
    """Mastodon's servers write only a few well-formed tags."""
    return html.unescape(_TAG.sub("", _LINE_END.sub("\n", markup))).strip()


def _label_studio(values: Values) -> Values:
    """A column for each question, with the answer that most annotators gave, if there is one."""
    done = [each for each in _objects(values.get("annotations")) if not each.get("was_cancelled")]
    done = [each for each in done if each.get("ground_truth")] or done
    votes: dict[str, Counter[tuple[str, ...]]] = defaultdict(Counter)
    for result in (result for each in done for result in _objects(each.get("result"))):
        if isinstance(choices := value_at(result, "value.choices"), list):
            votes[str(result.get("from_name"))][tuple(sorted(map(str, choices)))] += 1
    labels = {
        name: next((list(answer) for answer, n in each.items() if 2 * n > each.total()), None)
        for name, each in votes.items()
    }
    return {**labels, ANNOTATED: bool(done) and None not in labels.values()}


def _prodigy(values: Values) -> Values:
    """`label` is what was suggested, and `accept` what was chosen from a list."""
    is_accepted, answer = values.get("answer") == "accept", values.get("answer")
    labels = {"label": values.get("accept", values.get("label")) if is_accepted else None}
    labels |= {"accept": labels["label"]} if "accept" in values else {}
    return {**labels, "answer": None if answer == "ignore" else answer, ANNOTATED: is_accepted}
