"""A backbone with a real one's shape and tokenizer, to time on a machine that cannot download.

`source` needs only the config and the tokenizer's files. Its speed is real; its answers are not.
"""

from pathlib import Path

import typer
from transformers import AutoConfig, AutoModel, AutoTokenizer, set_seed


def main(source: str, out: Path) -> None:
    set_seed(0)
    AutoModel.from_config(AutoConfig.from_pretrained(source)).save_pretrained(out)
    AutoTokenizer.from_pretrained(source).save_pretrained(out)


if __name__ == "__main__":
    typer.run(main)
