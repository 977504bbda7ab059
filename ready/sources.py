"""The posts that the ready model learns from, as tables with the same columns."""

import re
import zlib
from pathlib import Path

import pandas as pd

from exist_ensemble.data.text.normalise import wording
from exist_ensemble.report.behaviour import BEHAVIOUR_FILE

WRITTEN = Path(__file__).with_name("written")
CATEGORIES = ("threats", "derogation", "animosity", "prejudiced discussion")
COLUMNS = ["text", "language", "sexist", "category"]

_ABOUT_GENDER = re.compile(
    r"\b(?:wom[ae]n|girl|female|lad(?:y|ies)|wife|wives|mom|mother|femini|sexis|chick|bitch|slut"
    r"|whore|she\b|her\b)",
    re.IGNORECASE,
)
_LONGEST_WORDS = 50  # about EDOS's limit of 250 characters


def edos(data: Path, split: str) -> pd.DataFrame:
    rows = pd.read_csv(data / "edos/edos_labelled_aggregated.csv").query("split == @split")
    names = {str(number): name for number, name in enumerate(CATEGORIES, start=1)}
    return pd.DataFrame(
        {
            # EDOS masks these in a way that no user's posts will.
            "text": rows.text.str.replace("[USER]", "@user").str.replace("[URL]", "URL"),
            "language": "en",
            "sexist": rows.label_sexist.map({"sexist": "yes", "not sexist": "no"}),
            "category": rows.label_category.str[0].map(names).fillna("none"),
        }
    )


def reddit(data: Path, split: str) -> pd.DataFrame:
    """Its kinds of misogyny are not EDOS's, so it has no categories."""
    rows = pd.read_csv(data / "reddit/posts.csv", keep_default_na=False).query("split == @split")
    sexist = rows.label.map({"Misogynistic": "yes", "Nonmisogynistic": "no"})
    return pd.DataFrame({"text": rows.text, "language": "en", "sexist": sexist})


def short_reddit(data: Path) -> pd.DataFrame:
    """The training posts of EDOS's length: all that bear on gender, and a fifth of the rest."""
    rows = reddit(data, "train")
    rows = rows[_words(rows.text) <= _LONGEST_WORDS]
    bearing = rows.text.str.contains(_ABOUT_GENDER) | (rows.sexist == "yes")
    return pd.concat([rows[bearing], rows[~bearing].sample(frac=0.2, random_state=0)])


def unlabelled(data: Path) -> pd.DataFrame:
    """GoEmotions' comments and the sentences of long Reddit posts, mostly those on gender."""
    long = reddit(data, "train").text
    sentences = long[_words(long) > _LONGEST_WORDS].str.split(r"(?<=[.!?])\s+|\n+").explode()
    texts = pd.concat([goemotions(data), sentences]).drop_duplicates()
    texts = texts[_words(texts).between(3, _LONGEST_WORDS)]
    bearing = texts.str.contains(_ABOUT_GENDER)
    chosen = pd.concat([texts[bearing], texts[~bearing].sample(1000, random_state=0)])
    return pd.DataFrame({"text": chosen, "language": "en"})


def comments(data: Path) -> pd.DataFrame:
    """An everyday stream. GoEmotions' unlabelled comments are left to measure the first pass."""
    return pd.DataFrame({"text": goemotions(data, ("train", "dev", "test")), "language": "en"})


def goemotions(data: Path, names: tuple[str, ...] = ("train", "unlabelled")) -> pd.Series:
    """A masked name becomes a mention."""
    files = (data / f"goemotions/{name}.tsv" for name in names)
    posts = pd.concat(pd.read_csv(file, sep="\t", keep_default_na=False).post for file in files)
    return posts.str.replace("[NAME]", "@user")


def written(split: str, folder: str = "*") -> pd.DataFrame:
    """The model-written posts. One family in 16 is `dev`, whole, and the rest are `train`."""
    files = sorted(WRITTEN.glob(f"{folder}/*.tsv"))
    rows = pd.concat(pd.read_csv(file, sep="\t", keep_default_na=False) for file in files)
    tested = pd.read_csv(BEHAVIOUR_FILE, sep="\t").text.map(wording)
    rows = rows[~rows.text.map(wording).isin(tested)]  # a few short ones were written twice
    is_dev = rows.family.map(lambda family: zlib.crc32(family.encode()) % 16 == 0)
    return rows[is_dev == (split == "dev")]


def _words(texts: pd.Series) -> pd.Series:
    return texts.str.split().str.len()
