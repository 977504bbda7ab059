import re
import shlex
from pathlib import Path

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", page.read_text("utf-8"), re.DOTALL)


def commands(page, program):
    """The arguments of each command in its shell blocks, and of each benchmark in its prose."""
    lines = "\n".join(blocks(page, "sh")).replace("\\\n", "").splitlines()
    lines += re.findall(r"`(python -m [^`]+)`", page.read_text("utf-8"))
    own = (line.removeprefix(program) for line in lines if line.startswith(f"{program} "))
    return [shlex.split(line, comments=True) for line in own]


def test_the_docs_link_to_pages_and_headings_that_exist():
    for page in PAGES:
        for file, anchor in re.findall(r"\]\((?!http)([^#)]*)#?([^)]*)\)", page.read_text("utf-8")):
            target = page.parent / (file or page.name)
            assert target.exists(), (page, file)
            if anchor:
                headings = re.findall(r"^#+ (.*)", target.read_text("utf-8").lower(), re.MULTILINE)
                slugs = {re.sub(r"[^\w -]", "", each).replace(" ", "-") for each in headings}
                assert anchor in slugs, (page, file, anchor)


def test_the_docs_give_make_only_targets_and_variables_that_it_has():
    makefile = (ROOT / "Makefile").read_text()
    targets = re.search(r"\.PHONY:(.*?[^\\])\n", makefile, re.DOTALL)[1].split()
    words = {word for page in PAGES for command in commands(page, "make") for word in command}
    assert {word for word in words if "=" not in word} <= {*targets}
    variables = {word.partition("=")[0] for word in words if "=" in word}
    assert {"TRAIN"} < variables <= {*re.findall(r"\$\(([A-Z]+)\)", makefile)}
