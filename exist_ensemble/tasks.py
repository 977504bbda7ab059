"""Label sets and their hierarchy."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Parent:
    """Where a task hangs: it concerns only the posts to which `task` gives `label`."""

    task: str
    label: str
    otherwise: str
    """The parent's other label, which is also this task's answer for every other post."""


@dataclass(frozen=True)
class Task:
    name: str
    classes: tuple[str, ...]
    """What the task's members choose between."""
    parent: Parent | None = None
    multi_label: bool = False
    """Whether a post gets a set of classes, which is empty where the parent rules it out."""

    @property
    def labels(self) -> tuple[str, ...]:
        """Every answer that the task can give, which is what it is scored over."""
        if self.parent and not self.multi_label:
            return (self.parent.otherwise, *self.classes)
        return self.classes

    def with_parent(self) -> "Task":
        """The task of a member that answers the parent too, by choosing among all the labels."""
        return Task(self.name, self.labels)


SEXIST = Parent("task1", label="sexist", otherwise="non-sexist")

TASKS = {
    task.name: task
    for task in (  # a parent comes before its children
        Task("task1", ("non-sexist", "sexist")),
        Task(
            "task2",
            (
                "ideological-inequality",
                "stereotyping-dominance",
                "objectification",
                "sexual-violence",
                "misogyny-non-sexual-violence",
            ),
            SEXIST,
        ),
    )
}
FINEGRAINED = "finegrained"  # not among `TASKS`, because its recipe or its data sets its labels
TASK_NAMES = (*TASKS, FINEGRAINED)

ENSEMBLE = "ensemble"
PARTS = {ENSEMBLE: tuple(TASKS), FINEGRAINED: (FINEGRAINED,)}
"""The tasks that are trained together. A run's parts have their own recipes and data."""
MEMBER_FOLDERS = {ENSEMBLE: (*TASKS, "+".join(TASKS)), FINEGRAINED: (FINEGRAINED,)}
