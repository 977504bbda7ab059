import json

from exist_ensemble.data.columns import Layout
from exist_ensemble.data.posts import open_input, posts_of


def posts_in(source, **layout):
    return posts_of(open_input(source, (), Layout(**layout)))


def read(source, **layout):
    return [(post.id, post.text) for post in posts_in(source, **layout)]


def as_lines(*objects):
    return "".join(json.dumps(each) + "\n" for each in objects)
