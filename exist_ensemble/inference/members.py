"""Run the members that answer for one language, whatever their kinds."""

from collections import Counter, defaultdict
from collections.abc import Hashable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import nullcontext
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from threading import Lock
from typing import Any

import numpy as np

from exist_ensemble.ensemble.early_exit import EarlyExit, Need
from exist_ensemble.ensemble.member import Member
from exist_ensemble.ensemble.vote import Indices, Rule
from exist_ensemble.errors import ExistError, is_out_of_memory, listed
from exist_ensemble.models import kind_of
from exist_ensemble.models.batches import inference_batches
from exist_ensemble.models.kind import Kind, Runtime
from exist_ensemble.progress import log
from exist_ensemble.run.manifest import Manifest
from exist_ensemble.run.member_files import damaged, opening
from exist_ensemble.tasks import FINEGRAINED, Task

# Loading changes transformers' globals, and a torch batch has the device or every core to itself.
_ONE_AT_A_TIME = Lock()


@dataclass(frozen=True)
class Call:
    """One call's options, and what it finds on its way."""

    rules: Mapping[Task, Rule]
    need: Need
    truncated: Counter[tuple[str, str]] = field(default_factory=Counter)
    """How many texts were cut short, by the members' name and their limit."""
    batch_tokens: dict[Runtime, int] = field(default_factory=dict)
    """Where memory ran out at the usual number."""
    left_out: set[str] = field(default_factory=set)
    """The keyed members, if there were posts without ids."""


class GroupMembers:
    """The members of one group's trained tasks. Each is loaded when a language first needs it."""

    def __init__(
        self, run: Path, manifest: Manifest, name: str, threads: int, isolated: bool = False
    ) -> None:
        self._run, self._manifest, self._threads, self._isolated = run, manifest, threads, isolated
        self.group = manifest.groups[name]
        self.tasks = [task for task in manifest.trained if task.name in self.group.recipe.tasks]
        self._members = manifest.members_of([task.name for task in self.tasks])
        self.normalisations = list(dict.fromkeys(m.spec.normalisation for m in self._members))
        self.is_keyed = any(member.spec.is_keyed for member in self._members)
        self._runtimes: dict[Hashable, Runtime] = {}
        self._loaded: dict[Member, Runtime] = {}

    def predict_proba(
        self,
        language: str,
        texts: Sequence[Sequence[str]],
        call: Call,
        need: Need,
        keys: Sequence[str] = (),
    ) -> EarlyExit:
        """Each row of `texts` is one post under each of the `normalisations`.

        Without the posts' `keys`, the members that need them take no part.
        """
        members = [member for member in self._members if language in member.spec.languages]
        if not keys and (keyed := {m.spec.name for m in members if m.spec.is_keyed}):
            if not self.reads_text(language):
                raise ExistError(
                    f"{self._run} cannot answer a text alone, since {listed(sorted(keyed))} finds "
                    "a post's numbers by its id. Give a file with an id column."
                )
            call.left_out.update(keyed)
            members = [member for member in members if not member.spec.is_keyed]
        rules, every = {task: call.rules[task] for task in self.tasks}, np.arange(len(texts))
        found = EarlyExit(language, members, len(texts), rules, need)
        for runtime, own in self._by_runtime(members).items():
            rows = every[np.any([found.rows_needed(member, every) for member in own], axis=0)]
            form = self.normalisations.index(own[0].spec.normalisation)
            with nullcontext() if runtime.is_threaded else _ONE_AT_A_TIME:
                given = [keys[row] if own[0].spec.is_keyed else texts[row][form] for row in rows]
                inputs, cut = runtime.tokenise(given)
                self._run_batches(runtime, own, dict(zip(rows, inputs, strict=True)), found, call)
            name = FINEGRAINED if FINEGRAINED in own[0].serves else own[0].spec.name
            call.truncated[name, runtime.limit] += cut
        return found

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
        call: Call,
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

        usual = 1 if self._isolated and runtime.is_threaded else runtime.batch_tokens
        while left:
            rows, tokens = np.array([*left]), call.batch_tokens.get(runtime, usual)
            batches = [rows[each] for each in inference_batches([*left.values()], tokens)]
            try:
                with ThreadPoolExecutor(self._threads) as pool:  # no two batches share a row
                    list((pool.map if runtime.is_threaded and batches[1:] else map)(run, batches))
            except Exception as error:
                if not is_out_of_memory(error):
                    raise
                if len(batches) == len(rows):
                    raise ExistError(
                        f"There is too little memory to run {members[0].path} on even one text. "
                        "Free the device, or predict on the CPU with CUDA_VISIBLE_DEVICES empty."
                    ) from error
                call.batch_tokens[runtime] = min(tokens, sum(map(len, left.values()))) // 2
                log.warning(
                    f"Out of memory, so batches now hold {call.batch_tokens[runtime]} tokens."
                )
