import pytest

from exist_ensemble import ExistError
from exist_ensemble.data.files.columns import ReadOptions
from exist_ensemble.data.labels.columns import check_hierarchy, read_labels
from exist_ensemble.data.labels.spellings import with_task_labels
from exist_ensemble.data.posts import read_input
from exist_ensemble.tasks import LATER_TASKS, TASKS, Parent, Refinement, Task


def labels(tasks, rows, **reading):
    names = [task.name for task in tasks]
    rows = [{"text": "a", **dict(zip(names, row, strict=True))} for row in rows]
    table = with_task_labels(read_input(rows, names, ReadOptions(**reading)), tasks)
    for task in tasks:
        check_hierarchy(table, task)
    return list(zip(*(read_labels(table, task) for task in tasks), strict=True))


@pytest.mark.parametrize(
    ("task", "no", "yes"),
    [
        (TASKS["task1"], "non-sexist", "sexist"),
        (LATER_TASKS["task1"], "NO", "YES"),
        (Task("sexist", ("no", "yes")), "no", "yes"),
        (Task("label", ("sexist", "not sexist")), "not sexist", "sexist"),
    ],
)
def test_every_way_to_say_yes_or_no(task, no, yes):
    noes, yeses = [0, "0.0", False, "No", "not sexist", "Non_Sexist"], [1.0, "TRUE", "Sí", "sexist"]
    assert labels([task], zip(noes + yeses)) == [(no,)] * len(noes) + [(yes,)] * len(yeses)


def test_numbers_are_not_guessed_at_for_two_things_of_a_kind():
    with pytest.raises(ExistError, match=r"unknown topic label '1'.* --label topic\.VALUE=LABEL"):
        labels([Task("topic", ("tea", "boats"))], [[1]])


def test_a_map_names_any_other_value():
    tasks = [TASKS["task1"], Task("topics", ("tea", "boats"), multi_label=True)]
    label_map = {"task1": {"Hateful": "sexist", "unsure": ""}, "topics": {"1": "tea", "2": "boats"}}
    rows = [["hateful", "2;1"], ["unsure", 1.0], [0, "boats"]]
    wanted = [("sexist", "tea,boats"), ("", "tea"), ("non-sexist", "boats")]
    assert labels(tasks, rows, label_map=label_map) == wanted


def test_a_row_gives_what_it_knows():
    parent = Parent("abusive", "yes", "none")
    tasks = [
        Task("abusive", ("no", "yes")),
        Task("kind", ("insult", "threat"), parent),
        Task("detail", ("slur", "harm"), parent, refines=Refinement("kind", ("insult", "threat"))),
    ]
    rows = [[1, "", ""], [0, "", ""], ["", "", "harm"], ["", "", ""]]
    wanted = [("yes", "", ""), ("no", "none", "none"), ("yes", "threat", "harm"), ("", "", "")]
    assert labels(tasks, rows) == wanted
