"""How a sample was drawn and from what, in a column that travels with it."""

from pydantic import BaseModel

from exist_ensemble.errors import ExistError, listed

COLUMN = "drawn"
RANDOM, TRAINING, DISPUTED = "at random", "for training", "to settle"
SHUFFLED = "shuffled"
"""A user's own word, for the first rows of a file that is in a random order."""
_WITHIN = " within each "


class Draw(BaseModel, frozen=True):
    """Earlier releases recorded only the way and the strata. A user's own file records nothing."""

    way: str = ""
    by: tuple[str, ...] = ()
    """The columns whose values are the strata."""
    size: int = 0
    """How many were drawn, unless an earlier sample was left out."""
    where: dict[str, tuple[str, ...]] = {}
    posts: int = 0
    """How many it was drawn from."""
    ids: str = ""
    """Their checksum."""
    learnt: str = ""
    """That of those which the run had learnt."""
    text: str = ""
    """The header of the posts, if it is not a usual one."""

    @property
    def words(self) -> str:
        return self.way + (_WITHIN + " and ".join(self.by)) * bool(self.by)

    def __str__(self) -> str:
        record = self.model_dump_json(exclude={"way"}, exclude_defaults=True)
        return f"{self.words} {record}".removesuffix(" {}")

    @classmethod
    def parse(cls, cell: str, origin: str) -> "Draw":
        words, brace, rest = cell.partition("{")
        way, _, by = words.strip().lower().partition(_WITHIN)
        try:
            if way not in (RANDOM, TRAINING, DISPUTED, SHUFFLED):
                raise ValueError
            draw = cls.model_validate_json(brace + rest) if brace else cls(by=(by,) * bool(by))
        except ValueError as error:
            raise ExistError(
                f"{origin}: the column {COLUMN!r} should say how the post was drawn, as in "
                f"{RANDOM!r}, but has {listed([cell])}.",
                "Put back what `sample` wrote there.",
            ) from error
        return draw.model_copy(update={"way": way})
