"""Run the members that answer for one language, whatever their kinds."""

from collections import defaultdict
from collections.abc import Hashable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import nullcontext
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from threading import Lock
from typing import Any

import numpy as np

from exist_ensemble.data.posts import Post
from exist_ensemble.data.splits.descriptions import UNDESCRIBED, Descriptions
from exist_ensemble.data.text.spans import Span
from exist_ensemble.ensemble.early_exit import EarlyExit, Need
from exist_ensemble.ensemble.long_posts import decide_by_parts, yes_class
from exist_ensemble.ensemble.member import Member
from exist_ensemble.ensemble.vote import Answer, Indices, Probabilities, Rule
from exist_ensemble.errors import ExistError, is_out_of_memory, listed
from exist_ensemble.inference.inputs import Inputs, inputs_for
from exist_ensemble.models import kind_of
from exist_ensemble.models.batches import inference_batches
from exist_ensemble.models.kind import Kind, Runtime
from exist_ensemble.run.manifest import Manifest
from exist_ensemble.run.member_files import damaged, opening
from exist_ensemble.tasks import Task

# Loading changes transformers' globals, and a torch batch has the device or every core to itself.
_ONE_AT_A_TIME = Lock()


@dataclass(frozen=True)
class GroupAnswer:
    """For one post, from one group's members."""

    answers: Mapping[str, Answer]
    by_member: Mapping[Member, Probabilities] = field(default_factory=dict)
    span: Span | None = None
    notes: Sequence[str] = ()


@dataclass(frozen=True)
class Block:
    """Posts for the same members, ready to be run."""

    language: str
    members: Sequence[Member]
    by_runtime: Mapping[Runtime, list[Member]]
    inputs: Inputs
    notes: Sequence[Sequence[str]]
    """Each post's."""


class GroupMembers:
    """The members of one group's trained tasks. Each is loaded when a language first needs it."""

    def __init__(self, run: Path, manifest: Manifest, name: str, threads: int) -> None:
        self._run, self._manifest, self._threads = run, manifest, threads
        self.group = manifest.groups[name]
        self.tasks = [task for task in manifest.trained if task.name in self.group.recipe.tasks]
        self._members = manifest.members_of([task.name for task in self.tasks])
        self.is_keyed = any(member.spec.is_keyed for member in self._members)
        self._descriptions = Descriptions(self.group.recipe.extra.descriptions)
        self._runtimes: dict[Hashable, Runtime] = {}
        self._loaded: dict[Member, Runtime] = {}

    @property
    def is_on_accelerator(self) -> bool:
        return any(runtime.is_on_accelerator for runtime in [*self._runtimes.values()])

    def read(self, posts: Sequence[Post], language: str) -> Block:
        """All that is done before any member runs.

        Either all the posts have ids, or the members that need them take no part.
        """
        members, notes = [m for m in self._members if language in m.spec.languages], []
        keyed = sorted({member.spec.name for member in members if member.spec.is_keyed})
        if keyed and not posts[0].has_id:
            if not self.reads_text(language):
                raise ExistError(
                    f"{self._run} cannot answer a text alone, since {listed(keyed)} finds "
                    "a post's numbers by its id.",
                    "Give a file with an id column.",
                )
            notes.append(
                f"answered without {listed(keyed)}, for lack of an id. The vote was fitted with "
                "every member, so its scores may be less well calibrated"
            )
            members = [member for member in members if not member.spec.is_keyed]
        by_runtime, has_windows = self._by_runtime(members), self.group.recipe.windows > 1
        is_yes_or_no = yes_class(self.tasks[0], self.tasks) is not None
        reads_words = not all(member.spec.is_keyed for member in members)
        by_sentence = is_yes_or_no and reads_words and not has_windows
        specs = {runtime: own[0].spec for runtime, own in by_runtime.items()}
        if not self.group.recipe.extra.descriptions:
            inputs = inputs_for(posts, specs, by_sentence, may_cut=has_windows)
            return Block(language, members, by_runtime, inputs, [notes] * len(posts))
        found = [*map(self._descriptions.of_post, posts)]
        inputs = inputs_for(posts, specs, False, True, found)  # whole, as in training
        each = [notes if description else [*notes, UNDESCRIBED] for description in found]
        return Block(language, members, by_runtime, inputs, each)

    def answer(self, block: Block, rules: Mapping[Task, Rule], need: Need) -> list[GroupAnswer]:
        inputs, rules = block.inputs, {task: rules[task] for task in self.tasks}
        used = np.unique([row for post in inputs.parts for row in post.rows])
        compared = [row for post in inputs.parts if len(post.rows) > 1 for row in post.rows]
        found = EarlyExit(block.language, block.members, inputs.rows, rules, need, compared)
        for runtime, own in block.by_runtime.items():
            rows = used[np.any([found.rows_needed(member, used) for member in own], axis=0)]
            left = {row: inputs.by_runtime[runtime][row] for row in rows.tolist()}
            with nullcontext() if runtime.is_threaded else _ONE_AT_A_TIME:
                self._run_batches(runtime, own, left, found)
        answers, deciding = decide_by_parts(rules, found, inputs.parts)
        by_task = {task.name: answers[task.name].by_row(task) for task in self.tasks}
        kept, results = found.probabilities.items() if need is Need.EVERYTHING else (), []
        for number, (post, spans) in enumerate(zip(inputs.parts, inputs.spans, strict=True)):
            rows, span = np.array(post.rows if deciding is None else [deciding[number]]), None
            if deciding is not None and not (post.has_whole and rows[0] == post.rows[-1]):
                span = [*spans][post.rows.index(rows[0])]
            limit, notes = inputs.limits.get(post.rows[0]), block.notes[number]
            results.append(
                GroupAnswer(
                    {task: each[number] for task, each in by_task.items()},
                    {member: p[rows].mean(axis=0) for member, p in kept},
                    span,
                    [*notes, f"truncated to the limit of {limit}"] if limit else notes,
                )
            )
        return results

    def reads_text(self, language: str) -> bool:
        """Whether every task has a member that needs no id."""
        own = (m for m in self._members if language in m.spec.languages and not m.spec.is_keyed)
        return {name for member in own for name in member.serves} >= {t.name for t in self.tasks}

    @cached_property
    def _kinds(self) -> dict[Member, Kind]:
        """Not before they are needed, since most import torch."""
        return {member: kind_of(member.spec, self.group.recipe) for member in self._members}

    def _by_runtime(self, members: Sequence[Member]) -> dict[Runtime, list[Member]]:
        """In the order to ask them: the cheap kinds, and then the recipe's."""
        kinds, by_runtime = self._kinds, defaultdict(list)
        for member in sorted(members, key=lambda member: not kinds[member].is_cheap):
            with nullcontext() if member in self._loaded else _ONE_AT_A_TIME:
                if (key := kinds[member].runtime_key) not in self._runtimes:
                    sharing = [other for other, kind in kinds.items() if kind.runtime_key == key]
                    self._runtimes[key] = kinds[member].runtime(sharing)
                if member not in self._loaded:
                    with opening(folder := self._run / member.path, self._manifest.entry(member)):
                        self._runtimes[key].load(member, folder)
                    self._loaded[member] = self._runtimes[key]
            by_runtime[self._loaded[member]].append(member)
        return by_runtime

    def _run_batches(
        self,
        runtime: Runtime,
        members: list[Member],
        left: dict[Any, Any],
        to: EarlyExit,
    ) -> None:
        """Empties `left`, which has each row's input."""

        def run(rows: Indices) -> None:
            batch = runtime.batch([left[row] for row in rows])
            for member in members:
                if len(needed := np.flatnonzero(to.rows_needed(member, rows))):
                    if not np.isfinite(logits := runtime.logits(batch, member, needed)).all():
                        raise damaged(self._run / member.path, "its scores are not finite.")
                    to.probabilities[member][rows[needed]] = member.head.probabilities(logits)
            for row in rows:
                del left[row]

        tokens = runtime.batch_tokens
        while left:
            rows = np.array([*left])
            batches = [rows[each] for each in inference_batches([*left.values()], tokens)]
            try:
                with ThreadPoolExecutor(self._threads) as pool:  # no two batches share a row
                    is_shared = runtime.is_threaded and min(len(batches), self._threads) > 1
                    list((pool.map if is_shared else map)(run, batches))
            except Exception as error:
                if not is_out_of_memory(error):
                    raise
                if len(batches) == len(rows):
                    raise ExistError(
                        f"There is too little memory to run {members[0].path} on even one text. "
                        "Free the device, or predict on the CPU with CUDA_VISIBLE_DEVICES empty."
                    ) from error
                tokens = min(tokens, sum(map(len, left.values()))) // 2
