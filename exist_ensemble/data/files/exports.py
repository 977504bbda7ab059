"""Where platforms and labelling tools keep a post's id, whole text, language, time and labels."""

from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import NamedTuple

from exist_ensemble.data.files.nested import Values, objects, value_at
from exist_ensemble.data.files.repairs import Markup

ANNOTATED = "annotated"
"""The column in which a labelling tool's export says whether anyone settled a row's labels."""

_REMOVED = ("[removed]", "[deleted]", "[ Removed by Reddit ]", "[ Removed by moderator ]")
_RETWEETED = (
    "retweeted_status.",
    *(f"legacy.retweeted_status_result.result.{wrapper}" for wrapper in ("", "tweet.")),
)
_LONG_TWEET = (
    "extended_tweet.full_text",
    *(f"note_tweet.{within}text" for within in ("", "note_tweet_results.result.")),
)


@dataclass(frozen=True)
class Platform:
    """Each field has dotted paths with spaces between them. The first that has a value counts."""

    name: str
    signs: Sequence[str]
    """A file is this platform's if it has all the keys of any one of these."""
    text: str
    id: str = "id"
    language: str = ""
    time: str = ""
    title: str = ""
    """It goes before the text."""
    markup: Markup = ""
    notices: str = ""
    """The types of a chat's entries that are not posts. Nor is any entry without words."""

    def reader(self, keys: Collection[str]) -> Callable[[Values], Values | None]:
        def present(paths: str, keys: Collection[str]) -> list[str]:
            return [p for p in paths.split() if p in keys or p.partition(".")[0] in keys]

        fields = {
            role: paths
            for role in ("id", "language", "time")
            if (paths := present(getattr(self, role), keys))
            and (role in paths or role not in keys)  # a user's own column stays
        }

        @lru_cache(256)
        def parts(own: tuple[str, ...]) -> list[list[str]]:
            return [present(self.title, own), present(self.text, own)]

        def read(values: Values) -> Values | None:
            found = {role: _first(values, paths) for role, paths in fields.items()}
            for link in objects(values.get("referenced_tweets")):  # as twarc flattens a retweet
                if link.get("type") == "retweeted":
                    values = {"retweeted_status": link, **values}
            texts = [
                text for at in parts(tuple(values)) if (text := _first(values, at)) is not None
            ]
            if self.notices:
                text = "".join(
                    map(_piece, texts[0] if texts and isinstance(texts[0], list) else texts)
                )
                is_post = text and str(values.get("type")) not in self.notices.split()
                return found | {"text": text} if is_post else None
            if not all(isinstance(text, str) for text in texts):
                return found | {"text": texts[-1]}
            text = "\n\n".join(str(text) for text in texts if text not in ("", *_REMOVED))
            return found | ({"text": text} if texts else {})

        return read


PLATFORMS = [
    Platform(
        "Twitter",
        signs=[
            *("id_str", "full_text", "retweeted_status", "extended_tweet", "rest_id legacy"),
            *("extended_tweet.full_text", "note_tweet", "author_id created_at"),
            "referenced_tweets",
        ],
        text=" ".join(
            tweet + text
            for tweet in (*_RETWEETED, "")
            for text in (*_LONG_TWEET, "legacy.full_text", "full_text", "text")
        ),
        id="id_str rest_id id",
        language="legacy.lang",
        time="created_at legacy.created_at",
    ),
    Platform(
        "Reddit",
        signs=[
            "title selftext",
            "subreddit title permalink",
            "subreddit body link_id",
            "body replies parent_id",
        ],
        title="title",
        text="selftext body",
        time="created_utc",
        markup="entities",
    ),
    Platform(
        "Mastodon",
        signs=["content reblog", "content spoiler_text", "content attributedTo"],
        title="reblog.spoiler_text spoiler_text summary",
        text="reblog.content content",
        language="reblog.language language",
        time="created_at published",
        markup="html",
    ),
    Platform(
        "Bluesky",
        signs=["uri record", "uri cid value", "did commit", "did time_us"],
        text="record.text value.text commit.record.text",
        id="uri commit.cid",
        language="record.langs.0 value.langs.0 commit.record.langs.0",
        time="record.createdAt value.createdAt commit.record.createdAt",
    ),
    Platform("YouTube", ["textOriginal"], "textOriginal", time="publishedAt"),
    Platform(
        "YouTube",
        signs=["textDisplay", "text authorChannelId isReply"],
        text="textDisplay text",
        time="publishedAt",
        markup="html",
    ),
    Platform("TikTok", ["desc createTime"], "desc", time="createTime"),
    Platform(
        "Telegram",
        ["type text_entities", "type text from_id date"],
        "text",
        time="date",
        notices="service",
    ),
    Platform(
        "Discord",
        signs=["type content isPinned", "type content pinned channel_id"],
        text="content",
        time="timestamp",
        notices="RecipientAdd RecipientRemove Call ChannelNameChange ChannelIconChange "
        "ChannelPinnedMessage GuildMemberJoin ThreadCreated 1 2 3 4 5 6 7 18",
    ),
]


class Export(NamedTuple):
    name: str
    added: Callable[[Values], Values | None]
    """The columns to add to a row. What is not a post gets None, or no text."""
    markup: Markup = ""


def export_of(sample: Sequence[Values]) -> Export | None:
    """If these first rows are an export's."""
    keys = {key for values in sample for key in values}
    if any(isinstance(values.get("annotations"), list) for values in sample) and "data" in keys:
        return Export("Label Studio", _label_studio)
    answers = {str(values.get("answer")) for values in sample}
    if keys & {"label", "accept"} and answers <= {"accept", "reject", "ignore"}:
        return Export("Prodigy", _prodigy)
    has_own_text = any(values.get("text") for values in sample)
    for platform in (p for p in PLATFORMS if "text" in p.text.split() or not has_own_text):
        if any({*sign.split()} <= keys for sign in platform.signs):
            return Export(platform.name, platform.reader(keys), platform.markup)
    return None


def _first(values: Values, paths: Sequence[str]) -> object:
    """An empty value counts only where no path has a better one."""
    empty = None
    for path in paths:
        if (value := value_at(values, path)) == "":
            empty = value
        elif value is not None:
            return value
    return empty


def _piece(piece: object) -> str:
    """Telegram has a text with a link or a bold word as a list of pieces."""
    return str(piece.get("text", "") if isinstance(piece, dict) else piece)


def _label_studio(values: Values) -> Values:
    """A column for each question, with the answer that most annotators gave, if there is one."""
    done = [each for each in objects(values.get("annotations")) if not each.get("was_cancelled")]
    done = [each for each in done if each.get("ground_truth")] or done
    votes: dict[str, Counter[tuple[str, ...]]] = defaultdict(Counter)
    for result in (result for each in done for result in objects(each.get("result"))):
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
