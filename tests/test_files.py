"""No output takes the place of anything but an unedited output of its own kind."""

from dataclasses import replace

import pytest

from exist_ensemble.errors import ExistError
from exist_ensemble.files import Output, Page


def write(output, text="answers"):
    with output.written() as draft:
        draft.write_text(text)


def write_page(page, **files):
    with page.written() as (draft, folder):
        draft.write_text(" ".join(files))
        for name, text in files.items():
            (folder / name).write_text(text)


def everything(folder):
    return {str(p.relative_to(folder)): p.read_text() for p in folder.rglob("*") if p.is_file()}


@pytest.fixture
def output(tmp_path):
    return Output(tmp_path / "a.csv", "table of answers")


def test_an_unedited_output_is_replaced_wherever_it_has_moved(output, tmp_path):
    write(output, "first")
    write(output, "second")
    write(replace(output, path=output.path.rename(tmp_path / "b.csv")), "third")
    assert everything(tmp_path) == {"b.csv": "third"}


@pytest.mark.parametrize("earlier", ["edited", "another kind", "a person's own"])
def test_anything_else_needs_overwrite(output, earlier):
    if earlier == "another kind":
        write(replace(output, kind="sample"), earlier)
    else:
        if earlier == "edited":
            write(output)
        output.path.write_text(earlier)
    with pytest.raises(ExistError, match=r"would be lost.*add --overwrite"):
        write(output)
    assert output.path.read_text() == earlier
    write(replace(output, overwrite=True))
    assert output.path.read_text() == "answers"


def test_an_empty_file_loses_nothing(output):
    output.path.touch()
    write(output)
    assert output.path.read_text() == "answers"


def test_an_input_is_never_replaced_under_any_name(output, tmp_path):
    write(output)
    (link := tmp_path / "posts.csv").symlink_to(output.path)
    with pytest.raises(ExistError, match="is an input"):
        replace(output, overwrite=True, inputs=[tmp_path / "absent", link]).check()


def test_a_file_that_is_saved_during_the_work_stays(output, tmp_path):
    def work():
        with output.written() as draft:
            draft.write_text("answers")
            output.path.write_text("typed meanwhile")

    with pytest.raises(ExistError, match="would be lost"):
        work()
    assert everything(tmp_path) == {"a.csv": "typed meanwhile"}


def test_without_a_state_folder_an_output_is_written_but_not_replaced(output, saved, monkeypatch):
    monkeypatch.setenv("XDG_STATE_HOME", str(saved("", "not a folder")))
    write(output)
    with pytest.raises(ExistError, match="--overwrite"):
        write(output)


def test_a_page_and_its_folder_are_replaced_together(tmp_path):
    page = Page(Output(tmp_path / "r.html", "report"))
    write_page(page, stale="1", table="2")
    (tmp_path / "r-files" / ".DS_Store").write_text("icons")
    write_page(page, table="3")
    assert everything(tmp_path) == {"r.html": "table", "r-files/table": "3"}


@pytest.mark.parametrize("changed", ["r.html", "r-files/table", "r-files/mine"])
def test_an_edit_to_either_keeps_both(tmp_path, changed):
    page = Page(Output(tmp_path / "r.html", "report"))
    write_page(page, table="1")
    (tmp_path / changed).write_text("typed")
    before = everything(tmp_path)
    with pytest.raises(ExistError, match=f"{changed} would be lost"):
        write_page(page, other="2")
    assert everything(tmp_path) == before
