"""The posts that the ready model learns from and is measured on, as tables with like columns."""

import zlib
from pathlib import Path

import pandas as pd

from exist_ensemble.data.text.normalise import wording
from exist_ensemble.data.text.spans import is_long, spans_of
from exist_ensemble.report.behaviour import BEHAVIOUR_FILE

WRITTEN = Path(__file__).with_name("written")
CATEGORIES = ("threats", "derogation", "animosity", "prejudiced discussion")
COLUMNS = ["text", "language", "sexist", "category"]


def real(data: Path) -> pd.DataFrame:
    """Every source's training posts. Only EDOS's and Reddit's short ones have labels for sexism."""
    tables = [
        edos(data, "train"),
        _in_spans(reddit(data, "train")),
        goemotions(data, "train", "unlabelled"),
        dynahate(data, "train")[["text", "language"]],
        _table(data / "measuring-hate-speech/posts.csv.gz")[["text"]].assign(language="en"),
        offendes(data, "train"),
    ]
    return pd.concat(tables, ignore_index=True).drop_duplicates("text")


def harmless(data: Path) -> pd.DataFrame:
    """Reddit's training posts with no misogyny. No span of such a post has any either."""
    posts = _in_spans(reddit(data, "train").query("sexist == 'no'"))
    return posts.assign(sexist="no", category="none").drop_duplicates("text")


def _in_spans(posts: pd.DataFrame) -> pd.DataFrame:
    """The short English posts, and the long ones' spans with no label."""
    long = posts.text.map(is_long)
    spans = [text[start:end] for text in posts.text[long] for start, end in spans_of(text)]
    return pd.concat([posts[~long], pd.DataFrame({"text": spans, "language": "en"})])


def edos(data: Path, split: str) -> pd.DataFrame:
    rows = _table(data / "edos/edos_labelled_aggregated.csv").query("split == @split")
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
    rows = _table(data / "reddit/posts.csv").query("split == @split")
    sexist = rows.label.map({"Misogynistic": "yes", "Nonmisogynistic": "no"})
    return pd.DataFrame({"text": rows.text, "language": "en", "sexist": sexist})


def dynahate(data: Path, split: str) -> pd.DataFrame:
    """Its label is for hate against any group."""
    return _table(data / "dynahate/all.csv.gz").query("split == @split").assign(language="en")


def goemotions(data: Path, *splits: str) -> pd.DataFrame:
    """Everyday English comments. A masked name becomes a mention."""
    posts = pd.concat(_table(data / f"goemotions/{split}.tsv", "\t").post for split in splits)
    return pd.DataFrame({"text": posts.str.replace("[NAME]", "@user"), "language": "en"})


def offendes(data: Path, split: str) -> pd.DataFrame:
    """Spanish comments. One in eight is `test`, since its own split would hold out nearly half."""
    texts = _table(data / "offendes/comments.csv.gz").text
    is_test = texts.map(lambda text: _lot(wording(text)) % 8 == 0)
    return pd.DataFrame({"text": texts[is_test == (split == "test")], "language": "es"})


def written(split: str) -> pd.DataFrame:
    """The model-written posts, in whole families: one in 16 is `dev`, one saying in 8 is `test`."""
    rows = pd.concat(_table(file, "\t") for file in sorted(WRITTEN.rglob("*.tsv")))
    lots, words = rows.family.map(_lot), rows.text.map(wording)
    splits = pd.Series("train", rows.index).mask(lots % 16 == 0, "dev")
    splits = splits.mask(rows.family.str.contains("sayings") & (lots % 8 == 1), "test")
    tested = [*_table(BEHAVIOUR_FILE, "\t").text.map(wording), *words[splits == "test"]]
    is_repeat = words.isin(tested) & (splits != "test")  # a few short ones were written twice
    return rows[(splits == split) & ~is_repeat]


def on_polarity(posts: pd.DataFrame) -> pd.Series:
    """Which written posts are in `polarity/`, where a word or two decide for or against women."""
    return posts.family.str.startswith("polarity")


def _lot(name: str) -> int:
    return zlib.crc32(name.encode())


def _table(path: Path, separator: str = ",") -> pd.DataFrame:
    return pd.read_csv(path, sep=separator, keep_default_na=False)
