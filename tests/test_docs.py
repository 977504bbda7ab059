import re
from pathlib import Path

PACKAGE = Path(__file__).parents[1] / "exist_ensemble"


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
