import re
from pathlib import Path

PACKAGE = Path(__file__).parents[1] / "exist_ensemble"
LAYERS = [
    *("cli", "report", "ensemble", "finegrained", "members", "scoring", "submission", "data"),
    *("recipe", "tasks", "taxonomies", "prediction", "markup", "files", "progress", "errors"),
]


def test_imports_point_one_way():
    for path in (path for path in PACKAGE.rglob("*.py") if not path.match("exist_ensemble/__*")):
        layer = path.relative_to(PACKAGE).parts[0].removesuffix(".py")
        imported = {*re.findall(r"from exist_ensemble\.(\w+)", path.read_text(encoding="utf-8"))}
        assert imported <= {*LAYERS[LAYERS.index(layer) :]}, path


def test_the_docs_link_to_pages_and_headings_that_exist():
    pages = [PACKAGE.with_name("README.md"), *PACKAGE.with_name("docs").glob("*.md")]
    for page in pages:
        for file, anchor in re.findall(r"\]\((?!http)([^#)]*)#?([^)]*)\)", page.read_text("utf-8")):
            target = page.parent / (file or page.name)
            assert target.exists(), (page, file)
            if anchor:
                headings = re.findall(r"^#+ (.*)", target.read_text("utf-8").lower(), re.MULTILINE)
                slugs = {re.sub(r"[^\w -]", "", each).replace(" ", "-") for each in headings}
                assert anchor in slugs, (page, file, anchor)
