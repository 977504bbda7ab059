"""What the forms share: every post is asked about, and gets a row that says what came of it."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import replace
from functools import partial

from exist_ensemble.answers.schema import Columns
from exist_ensemble.answers.writing import SUFFIXES, check_rows, write_table
from exist_ensemble.asking.prompting import LANGUAGES
from exist_ensemble.asking.replies import Ask, UnansweredError, replies_for
from exist_ensemble.asking.server import Server
from exist_ensemble.data.posts import Post
from exist_ensemble.files import Output
from exist_ensemble.inference.screening import screen
from exist_ensemble.inference.summary import Summary
from exist_ensemble.prediction import OTHER_LANGUAGE, Prediction

Row = tuple[Post, Prediction]


class Form(ABC):
    """One thing to ask about each post."""

    columns: Columns
    needs_words = True

    @abstractmethod
    def answer(self, post: Post, ask: Ask) -> Row:
        """The post's language is empty only if it is unknown. May raise `UnansweredError`."""

    def unanswered(self, post: Post, reason: str) -> Row:
        none = dict.fromkeys(task.name for task in self.columns.tasks)
        return post, Prediction(language=post.language, labels=none, scores=none, unanswered=reason)


def write_answers(
    form: Form, posts: Sequence[Post], server: Server, output: Output, parallel: int
) -> None:
    output.check_suffix(SUFFIXES)
    output.check()
    check_rows(output.path, len(posts))
    with replies_for(output.path, server) as replies:
        rows = replies.for_each(posts, partial(_row, form), parallel)
        with output.written() as draft:
            write_table(draft, form.columns, rows)
    summary = Summary()
    for row in rows:
        summary.add(*row)
    summary.log()


def _row(form: Form, post: Post, ask: Ask) -> Row:
    language, reason = screen(post, [*LANGUAGES])
    if reason != OTHER_LANGUAGE:  # which a language model may well know
        post = replace(post, language=post.language or language)
        if reason and form.needs_words:
            return form.unanswered(post, reason)
    try:
        return form.answer(post, ask)
    except UnansweredError as why:
        return form.unanswered(post, str(why))
