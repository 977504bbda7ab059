import json

from exist_ensemble.data.files.columns import ReadOptions
from exist_ensemble.data.posts import open_input, posts_of


def posts_in(source, **reading):
    return posts_of(open_input(source, (), ReadOptions(**reading)))


def read(source, **reading):
    return [(post.id, post.text) for post in posts_in(source, **reading)]


def texts_in(source, **reading):
    return [post.text for post in posts_in(source, **reading)]


def layout_of(source, **reading):
    table = open_input(source, (), ReadOptions(**reading))
    table.count_rows()
    return table.layout


def as_lines(*objects):
    return "".join(json.dumps(each) + "\n" for each in objects)
