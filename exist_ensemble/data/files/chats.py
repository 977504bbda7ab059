"""WhatsApp's exported chats, from Android and from iOS."""

import re
from collections.abc import Iterable, Iterator

from exist_ensemble.data.files.cells import MAX_CELL_CHARACTERS
from exist_ensemble.data.files.layout import Layout
from exist_ensemble.data.files.plan import RawRow, RawTable
from exist_ensemble.reading import NOT_TEXT, TextLines, is_damaged

_TIME = r"\d{1,4}[./-]\d\d?[./-]\d{1,4}\.?,?\s(?:[^\W\d]+\s){0,2}\d\d?[:.]\d\d[\w\s.:]{0,20}?"
_START = re.compile(rf'\u200e?(?:\[({_TIME})\]|({_TIME})\s[-\u2013])\s(?:([^:"“«\n]{{1,100}}):\s)?')
# What WhatsApp itself writes in a message. iOS starts such words with a left-to-right mark.
_NOTICE = re.compile(
    r"\A\u200e.*|\A<\w[\w ]+>$|\A\S+ \((?:file attached|archivo adjunto)\)$|\Anull\Z"
    r"|\A(?:This message was deleted|You deleted this message|(?:Se eliminó|Eliminaste) este "
    r"mensaje)\.?\Z|\u200e(?:<.{1,200}>|\w+ omit\w+)$|<(?:This message was edited|Se editó este "
    r"mensaje\.?)>\Z",
    re.MULTILINE,
)


def open_chat(lines: TextLines) -> RawTable | None:
    """None for any other file."""
    starts = [_START.match(line) for line in lines.head[:200] if line.strip()]
    # Some start with the notice of encryption, on a line with no time.
    is_timed = any(starts[:1]) or (any(starts[:2]) and re.search("encrypted|cifrad", lines.head[0]))
    if not (is_timed and any(start and start[3] for start in starts)):
        return None
    return RawTable(
        lines.file.path,
        Layout("WhatsApp chat"),
        _messages(lines.head),
        lambda: _messages(lines),
        ["time", "sender", "text"],
        has_notices=True,
    )


def _messages(lines: Iterable[str]) -> Iterator[RawRow]:
    """A message goes on until a line starts with a time."""
    first, start, text = 0, None, ""
    for number, line in enumerate(lines, start=1):
        if found := _START.match(line):
            if start:
                yield _message(first, start, text)
            first, start, text = number, found, line[found.end() :]
        elif len(text) <= 2 * MAX_CELL_CHARACTERS:  # beyond which it is refused anyway
            text += line
    if start:
        yield _message(first, start, text)


def _message(line: int, start: re.Match[str], text: str) -> RawRow:
    text = _NOTICE.sub("", re.sub(r"\r\n?", "\n", text).strip()).strip()
    values = {"time": start[1] or start[2], "sender": start[3], "text": text}
    return RawRow(line, values if start[3] and text else {}, NOT_TEXT if is_damaged(text) else None)
