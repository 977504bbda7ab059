"""Who gave each answer, and the gold labels of a group of them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from exist_ensemble.data.files.cells import as_cell
from exist_ensemble.data.files.records import Record, Table
from exist_ensemble.data.labels.annotations import Answers, answers_in, gold_cells
from exist_ensemble.errors import ExistError, expected, listed
from exist_ensemble.taxonomies import label_key

TRAITS = {
    "gender": "gender_annotators",
    "age": "age_annotators",
    "ethnicity": "ethnicities_annotators",
    "study_level": "study_levels_annotators",
    "country": "countries_annotators",
    "id": "annotators",
}
"""And the key under which the organisers list it."""


@dataclass(frozen=True)
class Annotators:
    """One post's, in the same order throughout."""

    answers: Mapping[str, Answers]
    traits: Mapping[str, Sequence[str]]

    def places(self, group: Mapping[str, Sequence[str]]) -> list[int]:
        """Of those who have one of the group's values for each of its traits."""
        having = (
            {
                n
                for n, own in enumerate(self.traits.get(trait, ()))
                if _key(own) in map(_key, values)
            }
            for trait, values in group.items()
        )
        return sorted(set.intersection(*having))


def annotators_of(record: Record, medium: str) -> Annotators:
    """A trait counts only if it is listed for each of the answers."""
    try:
        answers = answers_in(record.given, medium) if medium else {}
    except ValueError:  # the organisers' JSON as a table, whose lists have become text
        answers = {}
    counts = {len(each) for each in answers.values()} if "task1" in answers else set()
    traits = {
        trait: [as_cell(value).strip() for value in values]
        for trait, key in TRAITS.items()
        if isinstance(values := record.given.get(key), list) and counts == {len(values)}
    }
    return Annotators(answers, traits)


def has_annotators(table: Table) -> bool:
    return any(annotators_of(record, table.medium).traits for record in table.records)


def judged_by(table: Table, group: Mapping[str, Sequence[str]]) -> Table:
    """The posts that the group answered, with the golds that its answers alone give."""
    for trait in (trait for trait in group if trait not in TRAITS):
        raise ExistError(f"Annotators have no trait {trait!r:.60}. {expected(trait, TRAITS)}")
    every = [(record, annotators_of(record, table.medium)) for record in table.records]
    if not any(own.traits for _, own in every):
        raise ExistError(
            f"{table.path} does not have each annotator's answers, so no group of them can be "
            "chosen. Give the organisers' labelled JSON, in place of any gold files."
        )
    for trait, values in group.items():
        _check_trait(table, every, trait, values)
    records = [
        record.with_cells(gold_cells(own.answers, table.medium, places))
        for record, own in every
        if (places := own.places(group))
    ]
    if not records:
        said = " and ".join(f"the {trait} {listed(values)}" for trait, values in group.items())
        raise ExistError(f"No annotator of {table.path} has {said}. Choose a wider group.")
    return replace(table, records=records)


def _check_trait(
    table: Table, every: Sequence[tuple[Record, Annotators]], trait: str, values: Sequence[str]
) -> None:
    if not (found := sorted({each for _, own in every for each in own.traits.get(trait, ())})):
        present = dict.fromkeys(name for _, own in every for name in own.traits)
        raise ExistError(
            f"{table.path} does not give its annotators' {trait}. Choose by {listed(present)}."
        )
    for record in (record for record, own in every if own.answers and trait not in own.traits):
        raise ExistError(
            f"{table.path}, id {record.cells['id']}: {TRAITS[trait]} should list one value for "
            "each answer to each task. Correct it."
        )
    for value in (value for value in values if _key(value) not in map(_key, found)):
        raise ExistError(
            f"No annotator of {table.path} has the {trait} {value!r:.60}. {expected(value, found)}"
        )


def _key(value: str) -> str:
    """The files write a degree with a curly apostrophe, which few people type."""
    return label_key(value.strip().replace("\u2019", "'"))
