"""The baseline: `xlm-roberta-base` with a fresh head, reading 128 tokens as the ready model does.

Usage: python -m benchmarks.ready.pipeline_script FILE DTYPE, with one JSON text a line.
"""

import json
import sys
from pathlib import Path

from benchmarks.speed.pipeline_script import classify

if __name__ == "__main__":
    texts = [json.loads(line)["text"] for line in Path(sys.argv[1]).read_text().splitlines()]
    print(len(classify("FacebookAI/xlm-roberta-base", texts, sys.argv[2], max_length=128)))
