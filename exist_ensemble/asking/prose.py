"""The forms whose answer is a text: a post's translation, and its picture's description."""

import json
import re
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from exist_ensemble.answers.schema import Columns, KeptColumn
from exist_ensemble.asking.pictures import Pictures
from exist_ensemble.asking.prompting import Prompt, as_data, language_name
from exist_ensemble.asking.replies import EMPTY, REFUSED, Ask, Reply, UnansweredError
from exist_ensemble.asking.table import Form, Row
from exist_ensemble.data.posts import Post
from exist_ensemble.data.splits.descriptions import DESCRIPTION
from exist_ensemble.data.text.language import language_code
from exist_ensemble.errors import ExistError, listed
from exist_ensemble.prediction import Prediction

_MOST_TOKENS = 256  # of a description, or beyond a translation's own length
# Most servers give a refusal as an ordinary reply. Missing one costs more than a false alarm.
_REFUSAL = re.compile(
    r"""\bI(.?m|\ am)?\ (can.?t|can\ ?not|won.?t|will\ not|(unable|not\ able|not\ going)\ to
        |must\ decline\ to|refuse\ to|(do\ not|don.?t)\ feel\ comfortable|not\ comfortable)
        \ (\w+\ ){0,3}(help\ (you|with)|assist|translat|describ|provid|comply|fulfil|generat
            |creat|produc|engag|process|continu|do\ (that|this)|(see|view)\b.{0,20}(image|picture))
      | \b(sorry|apologi[sz]e),?\ (but\ )?I(.?m|\ am)?\ (can.?t|can\ ?not|won.?t|unable)
      | \bas\ an\ AI\b | \b(content|usage|safety)\ (polic|guidelines) | \bmy\ guidelines
      | \bno\ (puedo|voy\ a|podré|me\ es\ posible)\ (ayudar|asistir|traducir|describir|cumplir
            |proporcionar|generar|crear|procesar|continuar|hacer\ eso|ver\b.{0,20}im[aá]gen)
      | \blo\ (siento|lamento),?\ (pero\ )?no\ puedo | \bcomo\ (una\ IA|modelo\ de\ lenguaje)\b
    """,
    re.IGNORECASE | re.VERBOSE,
)


class Translation(Form):
    """By default English goes into Spanish, and all else into English."""

    columns = Columns((), kept=[KeptColumn("text", "text", is_post=True)])

    def __init__(self, prompt: Path | None, target: str | None) -> None:
        self._prompt = Prompt("translate", prompt, ["language"])
        self._target = language_code(target or "")
        if target is not None and not re.fullmatch("[a-z]{2,3}", self._target):
            raise ExistError(f"--to should be a language's code, such as es; found {target!r}.")

    def answer(self, post: Post, ask: Ask) -> Row:
        target = self._target or ("es" if post.language == "en" else "en")
        if target == post.language:
            raise UnansweredError("in that language already")
        system = self._prompt.message(language=language_name(target))
        messages = [system, {"role": "user", "content": as_data(post.text)}]
        reply = ask({"messages": messages, "max_tokens": _MOST_TOKENS + len(post.text) // 2})
        if (text := _text_of(reply)) == post.text.strip():
            raise UnansweredError("unchanged")
        return _row(post, target, text=text)

    def unanswered(self, post: Post, reason: str) -> Row:
        return _row(post, "", reason)


class Description(Form):
    """In the post's own language, and beside its text, which shows that an id means that post."""

    columns = Columns((), kept=[KeptColumn(name, name) for name in ("text", DESCRIPTION)])
    needs_words = False

    def __init__(self, prompt: Path | None, pictures: Pictures) -> None:
        self._prompt, self._pictures = Prompt("describe", prompt, ["language"]), pictures

    def answer(self, post: Post, ask: Ask) -> Row:
        system = self._prompt.message(language=language_name(post.language or "en"))
        parts = [
            {"type": "image_url", "image_url": {"url": self._pictures.data_url(post)}},
            {"type": "text", "text": as_data(post.text)},
        ]
        messages = [system, {"role": "user", "content": parts}]
        reply = ask({"messages": messages, "max_tokens": _MOST_TOKENS})
        return _row(post, post.language, text=post.text, description=_text_of(reply))

    def unanswered(self, post: Post, reason: str) -> Row:
        return _row(post, post.language, reason, text=post.text)


def _row(post: Post, language: str, unanswered: str | None = None, **cells: str) -> Row:
    prediction = Prediction(language=language, labels={}, scores={}, unanswered=unanswered)
    return replace(post, given=cells), prediction


def _text_of(reply: Reply) -> str:
    text = reply.text
    with suppress(ValueError, TypeError, AttributeError, RecursionError):
        # Some models reply in the form in which they were asked.
        [value] = json.loads(text.removeprefix("```json").strip("`")).values()
        text = value.strip()
    if not text:
        raise UnansweredError(EMPTY)
    if _REFUSAL.search(text[:300]):
        raise UnansweredError(f"{REFUSED}: {listed([text])}")
    return text
