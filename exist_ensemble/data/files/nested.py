"""Posts within other objects: in a page, in a list under any key, or among a post's replies."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from itertools import islice
from typing import Any

from exist_ensemble.data.files.cells import as_cell
from exist_ensemble.data.files.columns import TEXT_HEADERS, plain

Values = Mapping[str, Any]

ENVELOPES = {
    *("data", "statuses", "tweet", "children"),  # Twitter, Reddit and Label Studio
    *("feed", "thread", "post", "posts", "records"),  # Bluesky
    *("orderedItems", "object"),  # a Mastodon archive
    *("items", "snippet", "topLevelComment"),  # YouTube
}
"""The keys under which an object with no text of its own holds a post, or a page of them."""
NESTING = {*ENVELOPES, "replies", "parent", "meta"}
"""An object with none of these keys is one post as it stands."""

_REPLIES = ("replies", "replies.data.children", "replies.data", "replies.comments")


def posts_in(values: Values, lists: str = "", text: str = "") -> Iterator[Values]:
    """Each before its replies. `lists` and `text` are paths, such as `messages[]` and `body`."""
    for opened in _opened(values, lists or text):
        for post in _walked(opened, lists) if lists else [opened]:
            if "replies" not in post and "parent" not in post:
                yield post
                continue
            if value_at(post, "parent.post.uri"):  # the post that a Bluesky thread answers
                yield from posts_in(post["parent"])
            replies = next(filter(None, (objects(value_at(post, at)) for at in _REPLIES)), [])
            yield {**post, "replies": len(replies)} if replies else post
            for reply in replies:
                yield from posts_in(reply, text=text)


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


def objects(value: object) -> list[Values]:
    return [each for each in value if isinstance(each, dict)] if isinstance(value, list) else []


def cells_by_path(rows: Sequence[Values], is_deep: bool) -> dict[str, list[str]]:
    """Some of the values that are not empty, perhaps at every depth."""
    found, level = defaultdict(list), [pair for row in rows for pair in row.items()]
    while level:
        deeper: list[tuple[str, object]] = []
        for path, value in level:
            if not isinstance(value, dict | list):
                if cell := " ".join(as_cell(value)[:1000].split()):
                    found[path].append(cell)
            elif is_deep and isinstance(value, dict):
                deeper += ((f"{path}.{key}", inner) for key, inner in value.items())
            elif is_deep:
                deeper += ((f"{path}[]", inner) for inner in islice(value, 200))
        level = deeper[:50_000]
    return dict(found)


def _opened(values: Values, path: str) -> Iterator[Values]:
    """The object itself, or what its envelope holds, unless the `path` starts here."""
    held = [k for k in values if k in ENVELOPES and isinstance(values[k], dict | list)]
    if not held or _has_text(values, path):
        if values.keys() - {"meta", "errors", "__twarc"} or "meta" not in values:  # an empty page
            yield values
    elif isinstance(inner := values[held[0]], dict):
        outer = {k: v for k, v in values.items() if k != held[0] or "annotations" in values}
        post = {**outer, **_with_retweeted(inner, values)}
        yield from [post] if held[0] in outer else _opened(post, path)
    elif all(isinstance(post, dict) for post in inner) and ("id" not in values or "type" in values):
        for post in inner:
            yield from _opened(_with_retweeted(post, values), path)
    else:
        yield values


def _walked(value: object, lists: str) -> Iterator[Values]:
    path, is_list, rest = lists.partition("[]")
    if not is_list:
        yield value if isinstance(value, dict) else {"text": value}
    elif isinstance(items := value_at(value, path) if path else value, list):
        for item in items:
            yield from _walked(item, rest.removeprefix("."))


def _has_text(values: Values, path: str) -> bool:
    texts = {plain(key) for key, value in values.items() if isinstance(value, str)}
    start, is_list, _ = path.partition("[]")
    is_here = isinstance(value_at(values, start), list if is_list else str)
    return is_here or bool(texts & {plain(path), *TEXT_HEADERS})


def _with_retweeted(post: Values, page: Values) -> Values:
    """Twitter's v2 cuts a retweet's text, and has the whole of it elsewhere in the page."""
    if not (links := objects(post.get("referenced_tweets"))):
        return post
    whole = {str(tweet.get("id")): tweet for tweet in objects(value_at(page, "includes.tweets"))}
    for link in (link for link in links if link.get("type") == "retweeted"):
        return {**post, "retweeted_status": whole.get(str(link.get("id")), link)}
    return post
