"""The baseline: `xlm-roberta-base` with a fresh head, through `pipeline()` in batches of 32.

Usage: python -m benchmarks.ready.pipeline_script FILE, with one JSON text a line.
"""

import json
import sys
from pathlib import Path

from transformers import pipeline

if __name__ == "__main__":
    texts = [json.loads(line)["text"] for line in Path(sys.argv[1]).read_text().splitlines()]
    classifier = pipeline("text-classification", "FacebookAI/xlm-roberta-base", device="cpu")
    print(len(classifier(texts, batch_size=32, truncation=True)))
