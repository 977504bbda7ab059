"""Label sets and their hierarchy."""

from dataclasses import dataclass, replace


@dataclass(frozen=True)
class Parent:
    """Where a task hangs: it concerns only the posts to which `task` gives `label`."""

    task: str
    label: str
    otherwise: str
    """This task's answer for every other post. If it is empty, they get no label."""


@dataclass(frozen=True)
class Refinement:
    """Each of a task's classes lies within one class of the coarser `task`."""

    task: str
    within: tuple[str, ...]


@dataclass(frozen=True)
class Task:
    name: str
    classes: tuple[str, ...]
    """What the task's members choose between."""
    parent: Parent | None = None
    multi_label: bool = False
    """Whether a post gets a set of classes."""
    refines: Refinement | None = None

    @property
    def labels(self) -> tuple[str, ...]:
        """Every answer that the task can give, which is what it is scored over."""
        if self.parent and self.parent.otherwise:
            return (self.parent.otherwise, *self.classes)
        return self.classes

    @property
    def first_class(self) -> int:
        """Where the classes start among the labels."""
        return len(self.labels) - len(self.classes)


def _by_name(*tasks: Task) -> dict[str, Task]:
    """A parent comes before its children."""
    return {task.name: task for task in tasks}


_CATEGORIES = (
    "ideological-inequality",
    "stereotyping-dominance",
    "objectification",
    "sexual-violence",
    "misogyny-non-sexual-violence",
)
SEXIST = Parent("task1", label="sexist", otherwise="non-sexist")
_YES = Parent("task1", label="YES", otherwise="NO")

TASKS = _by_name(Task("task1", ("non-sexist", "sexist")), Task("task2", _CATEGORIES, SEXIST))
"""Those of EXIST 2021 and 2022."""
LATER_TASKS = _by_name(
    Task("task1", ("NO", "YES")),
    Task("task2", ("DIRECT", "REPORTED", "JUDGEMENTAL"), _YES),
    Task("task3", tuple(map(str.upper, _CATEGORIES)), _YES, multi_label=True),
)
"""Those on tweets from 2023 on."""
_WITHOUT_REPORTED = LATER_TASKS | {
    "task2": replace(LATER_TASKS["task2"], classes=("DIRECT", "JUDGEMENTAL"))
}
EDITIONS = dict.fromkeys((2021, 2022), TASKS) | dict.fromkeys(range(2023, 2027), LATER_TASKS)

TWEETS, MEMES, VIDEOS = "tweets", "memes", "videos"
MEDIA = {TWEETS: range(2021, 2026), MEMES: range(2024, 2027), VIDEOS: range(2025, 2027)}
"""In the organisers' order, with the editions that have each."""

FINEGRAINED = "finegrained"
DECLARED: dict[str, dict[str, object]] = {
    FINEGRAINED: {"labels": "sexism-23", "multi_label": True, "kind": "multi-task"}
}
"""Multi-label tasks of no edition that a recipe or a file need only name, with their defaults."""

ENSEMBLE = "ensemble"
"""The group of all of a run's tasks but those that are trained apart."""


def tasks_on(medium: str, year: int = 2025) -> dict[str, Task]:
    return EDITIONS[year] if medium == TWEETS else _WITHOUT_REPORTED


def is_ranked_by_icm(task: Task) -> bool:
    """Whether it is one of EXIST's from 2023 on."""
    return task in (*LATER_TASKS.values(), *_WITHOUT_REPORTED.values())
