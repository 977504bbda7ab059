import bz2
import gzip
import io
import lzma
import os
import sys
from importlib import import_module
from zipfile import ZipFile

import pandas as pd
import pytest

from exist_ensemble import ExistError
from exist_ensemble.data.files.stream import Stream
from exist_ensemble.data.posts import open_input, stream_posts
from tests.data.reading import as_lines, layout_of, read

zstd = import_module("compression.zstd" if sys.version_info >= (3, 14) else "backports.zstd")

POSTS = [("a", "El otoño"), ("b", "Tea")]
TABLE = "id;text\na;El otoño\nb;Tea\n"


def long_window(content):
    """As Reddit's dumps are, which zstd refuses by default."""
    compressor = zstd.ZstdCompressor(options={zstd.CompressionParameter.window_log: 28})
    return compressor.compress(content) + compressor.flush()


def zipped(content, *names):
    with ZipFile(buffer := io.BytesIO(), "w") as archive:
        for name in ("inner/a.csv", "__MACOSX/._a.csv", *names):
            archive.writestr(name, content)
    return buffer.getvalue()


@pytest.mark.parametrize(
    ("suffix", "compress"),
    [
        (".GZ", gzip.compress),
        (".bz2", bz2.compress),
        (".xz", lzma.compress),
        (".zst", long_window),
        (".zip", zipped),
    ],
)
def test_compressed_files(saved, suffix, compress):
    lines = as_lines(*({"id": id_, "text": text} for id_, text in POSTS)).encode()
    assert read(saved(compress(TABLE.encode("cp1252")), f"a.csv{suffix}")) == POSTS
    assert read(saved(compress(lines), f"RC_2020-01{suffix}")) == POSTS
    with pytest.raises(ExistError, match="cut short"):
        read(saved(compress(lines)[:-9], f"a.jsonl{suffix}"))


def test_a_zip_of_several_files_is_not_guessed_at(saved):
    with pytest.raises(ExistError, match="Unzip it"):
        read(saved(zipped(TABLE, "b.csv"), "a.zip"))


def test_shards_are_read_in_name_order_and_numbered_throughout(saved, tmp_path, caplog):
    saved(gzip.compress(b'{"text": "c"}\n'), "all/day=2/part-0.jsonl.gz")
    saved("Text\na\nb\n", "all/day=1/part-0.csv")
    saved("text\n", "all/day=1/part-1.csv")
    pd.DataFrame({"text": ["d"]}).to_parquet(tmp_path / "all" / "late.parquet")
    for name in ("_SUCCESS", ".a.csv.partial/x.json", "README.txt", "photo.png"):
        saved("no", f"all/{name}")
    assert read(tmp_path / "all") == list(zip("1234", "abcd", strict=True))
    assert "'photo.png' left out" in caplog.text
    assert read(tmp_path / "all/*/part-0*") == list(zip("123", "abc", strict=True))
    with pytest.raises(ExistError, match="no files to read"):
        read(tmp_path / "all/*.tsv")


@pytest.mark.parametrize(
    ("second", "message"),
    [
        ("id,text\nb,x\n", r"2\.csv, line 2: duplicate id 'b', first used on line 3 of .*1\.csv"),
        ("text\nx\n", r"2\.csv has no 'id' column"),
    ],
)
def test_a_fault_names_its_shard(saved, tmp_path, second, message):
    saved(TABLE, "1.csv")
    saved(second, "2.csv")
    with pytest.raises(ExistError, match=message):
        read(tmp_path)


def test_many_shards_and_a_glob_over_unfinished_answers(saved, tmp_path):
    for n in range(20):
        saved(as_lines({"id_str": str(n), "text": "a"}, {"limit": {}}), f"all/{n}.jsonl")
    assert (len(read(tmp_path / "all")), layout_of(tmp_path / "all").skipped) == (20, 20)
    saved("", "all/_UNFINISHED")
    for source in (tmp_path, tmp_path / "all/*.jsonl"):
        with pytest.raises(ExistError, match="only some of its answers"):
            read(source)


def test_a_pipe_is_not_read_twice(tmp_path):
    os.mkfifo(tmp_path / "pipe")
    with pytest.raises(ExistError, match="is a pipe"):
        read(tmp_path / "pipe")


class Arrivals:
    def __init__(self, *blocks):
        self.blocks = list(blocks)

    def read1(self, size):
        return self.blocks.pop(0) if self.blocks else b""


@pytest.mark.parametrize(
    "blocks",
    [
        [b"\n", b"id;text\n", b"a;El oto\xc3", b"\xb1o\n\n", b"b;Tea"],
        [b'{"id": "a", "text": "El oto\\u00f1o"}\n', b'{"ID": "b", "text": "Tea"}\n'],
        [b'id,text\na,"El oto\xf1o"\n', b"b,Tea\n"],
    ],
)
def test_a_stream_gives_each_post_before_it_waits_for_the_next(blocks):
    stream, posts, seen = Stream(Arrivals(*blocks)), [], []
    table = open_input(stream)
    stream.follow(lambda: seen.append(len(posts)))
    for post in stream_posts(table):
        posts.append((post.id, post.text))
    assert posts == POSTS
    assert 1 in seen


def test_a_stream_of_utf_16_may_be_cut_anywhere():
    content = TABLE.encode("utf-16")
    table = open_input(Stream(Arrivals(content[:2], content[2:19], content[19:])))
    assert [(post.id, post.text) for post in stream_posts(table)] == POSTS
