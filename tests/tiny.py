"""Tiny offline backbones, and posts whose labels follow from a keyword so that they can learn."""

import csv
import json
import random
import string

import torch
from safetensors.torch import load
from tokenizers import Tokenizer, models, normalizers, pre_tokenizers, processors
from transformers import (
    AutoConfig,
    AutoModel,
    AutoModelForMaskedLM,
    AutoModelForSequenceClassification,
    PreTrainedTokenizerFast,
)

from exist_ensemble.tasks import LATER_TASKS, TASKS

KEYWORDS = dict(
    zip(TASKS["task2"].labels, ["zero", "alpha", "bravo", "delta", "echo", "golf"], strict=True)
)
MARKERS = {"Pay gap": "alpha", "Threats": "bravo", "Mansplaining": "delta", "Gaslighting": "echo"}
FILLERS = {
    "en": "the weather was nice this morning and they walked through town with friends".split(),
    "es": "el tiempo era bueno esta tarde y ellos caminaron por la ciudad con sus amigos".split(),
    "fr": "nous avons beaucoup aime cette journee dans leur maison avec vous toujours".split(),
}
POSITIONS = 40
HEADER = ["test_case", "id", "source", "language", "text", "task1", "task2"]


def save_backbone(folder, model_type="bert", head=False, layers=2, masked=False):
    words = [*KEYWORDS.values(), *(word for words in FILLERS.values() for word in words)]
    pieces = [prefix + letter for letter in string.ascii_lowercase for prefix in ("", "##")]
    tokens = dict.fromkeys(["[CLS]", "[PAD]", "[SEP]", "[UNK]", "@", "☀", *words, *pieces])
    tokens |= dict.fromkeys(["[MASK]"] * masked)
    core = Tokenizer(models.WordPiece({t: i for i, t in enumerate(tokens)}, unk_token="[UNK]"))
    core.normalizer = normalizers.BertNormalizer()
    core.pre_tokenizer = pre_tokenizers.BertPreTokenizer()
    core.post_processor = processors.BertProcessing(("[SEP]", 2), ("[CLS]", 0))
    PreTrainedTokenizerFast(
        tokenizer_object=core,
        cls_token="[CLS]",
        pad_token="[PAD]",
        sep_token="[SEP]",
        unk_token="[UNK]",
        mask_token="[MASK]" if masked else None,
    ).save_pretrained(folder)
    config = AutoConfig.for_model(
        model_type,
        vocab_size=len(tokens),
        hidden_size=32,
        num_hidden_layers=layers,
        num_attention_heads=2,
        max_position_embeddings=POSITIONS,
        pad_token_id=1,
        initializer_range=0.1,
        **dict.fromkeys(["bos_token_id", "cls_token_id", "eos_token_id", "sep_token_id"], 0)
        if model_type == "modernbert"
        else {},
        **{"hidden_dim" if model_type == "distilbert" else "intermediate_size": 64},
    )
    torch.manual_seed(0)
    kind = AutoModelForSequenceClassification if head else AutoModel
    (AutoModelForMaskedLM if masked else kind).from_config(config).save_pretrained(folder)
    return folder


def as_converted_from_tensorflow(folder):
    """The backbone as a `.bin` file whose matrices are not contiguous."""
    weights = load((file := folder / "model.safetensors").read_bytes())
    transposed = {name: w.T.contiguous().T if w.ndim == 2 else w for name, w in weights.items()}
    torch.save(transposed, folder / "pytorch_model.bin")
    file.unlink()
    return folder


def keyword_rows(per_language, languages=("en", "es"), seed=0):
    """Half of them non-sexist, and a tenth in each category."""
    rng = random.Random(seed)
    labels = ["non-sexist"] * 4 + list(KEYWORDS)
    rows = []
    for index in range(per_language):
        for language in languages:
            label = labels[index % len(labels)]
            words = [*rng.sample(FILLERS[language], rng.randint(4, 7)), *[KEYWORDS[label]] * 2]
            rng.shuffle(words)
            task1 = "non-sexist" if label == "non-sexist" else "sexist"
            id_ = f"{len(rows) + 1:06}"
            rows.append(["EXIST2021", id_, "twitter", language, " ".join(words), task1, label])
    return rows


def account_rows(count, seed=0):
    """Posts of two sentences, with one or two of the `MARKERS` and the labels that they mark."""
    rng, rows = random.Random(seed), []
    for _ in range(count):
        labels = rng.sample(list(MARKERS), rng.randint(1, 2))
        words = [*rng.sample(FILLERS["en"], 6), *(MARKERS[label] for label in labels * 2)]
        rng.shuffle(words)
        rows.append([f"{' '.join(words[:4])}. {' '.join(words[4:])}", ",".join(labels)])
    return rows


def annotated_tweets(per_language, seed=0, key="labels_task{}"):
    """In the layout of 2023 on. Five annotators follow the keyword, and the sixth says NO."""
    tweets = {}
    for _, id_, _, language, text, task1, category in keyword_rows(per_language, seed=seed):
        index = list(KEYWORDS).index(category)
        categories = [category.upper(), *["OBJECTIFICATION"] * (index == 1)]
        answers = ("YES", LATER_TASKS["task2"].classes[index % 3], categories)
        no = ("NO", "-", ["-"])
        tweets[id_] = {"id_EXIST": id_, "lang": language, "tweet": text} | {
            key.format(n + 1): [*[(answers if task1 == "sexist" else no)[n]] * 5, no[n]]
            for n in range(3)
        }
    return tweets


def annotated_media(per_language, medium="videos", seed=0, key=None, first_id=0):
    """A woman and a man follow the keyword, and another man always says NO."""
    key = key or {"memes": "labels_task2_{}", "videos": "labels_task3_{}"}[medium]
    items = {}
    for number, tweet in enumerate(annotated_tweets(per_language, seed).values(), first_id + 1):
        answers = [tweet[f"labels_task{n}"][3:] for n in "123"]
        answers[1] = [each.replace("REPORTED", "DIRECT") for each in answers[1]]
        if medium == "memes":
            answers = [2 * each for each in answers]
        items[str(number)] = {
            "id_EXIST": str(number),
            "lang": tweet["lang"],
            "text": tweet["tweet"],
            medium[:-1]: f"{number}.file",
            "gender_annotators": ["F", "M", "M"] * (len(answers[0]) // 3),
            **{key.format(n, n + 3): each for n, each in enumerate(answers, start=1)},
        }
    return items


def write_json(path, content):
    path.write_text(json.dumps(content))
    return path


def write_rows(path, rows, header=HEADER):
    with path.open("w", encoding="utf-8", newline="") as file:
        csv.writer(file, delimiter="," if path.suffix == ".csv" else "\t").writerows(
            [header, *rows]
        )
    return path
