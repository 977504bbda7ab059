"""The page, in a real browser."""

import csv
import shutil

import pytest
from playwright.sync_api import expect, sync_playwright

from exist_ensemble.inference.model import READY
from exist_ensemble.serve.batcher import BATCH_TEXTS

MARKUP = "<img src=x onerror=document.title=1> </script><b>alpha</b>"
FITS = "document.documentElement.scrollWidth <= document.documentElement.clientWidth"
DROPPED = """([name, text]) => {
    const transfer = new DataTransfer();
    transfer.items.add(new File([text], name));
    return transfer;
}"""


@pytest.fixture(scope="module")
def browser():
    if not (chromium := shutil.which("chromium")):
        pytest.skip("needs Chromium")
    expect.set_options(timeout=60_000)
    only_loopback = "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(
            executable_path=chromium, args=["--no-proxy-server", only_loopback]
        )


@pytest.fixture
def opened(browser, served):
    """At a phone's width. The page may ask only its own server, and break no rule of its policy."""
    page, urls, faults = browser.new_page(viewport={"width": 320, "height": 640}), [], []
    page.on("request", lambda request: urls.append(request.url))
    page.on("pageerror", lambda error: faults.append(error))
    page.on("console", lambda each: "Policy" in each.text and faults.append(each.text))

    def open_page(*model, **options):
        page.goto(str(served(*model, **options).base_url))
        return page

    yield open_page
    assert page.evaluate(FITS)
    page.close()
    assert not faults
    assert all(url.startswith(urls[0]) for url in urls)


def drop(page, name, text):
    transfer = page.evaluate_handle(DROPPED, [name, text])
    page.dispatch_event("#drop", "drop", {"dataTransfer": transfer})


def test_by_keyboard_a_post_gets_its_answer_and_its_words_and_stays_text(opened, counted):
    page = opened(run=counted())
    post = f"{MARKUP} alpha {'x' * 200}"
    for _ in range(2):
        page.keyboard.press("Tab")
    page.keyboard.insert_text(post)
    page.keyboard.press("Tab")
    page.keyboard.press("Enter")
    expect(page.locator("#answer .post")).to_have_text(post)
    expect(page.locator("#answer b").first).to_have_text("sexist")
    expect(page.locator("mark")).to_have_text(["alpha"])
    assert (page.locator("img").count(), page.title()) == (0, "Is this post sexist?")
    expect(page.get_by_text("It repeats its training labels")).to_be_visible()


def test_a_dropped_file_shows_its_progress_and_its_answers_download(opened, held):
    page, rows = opened(held), BATCH_TEXTS + 1
    page.get_by_label("Answers as").select_option("csv")
    drop(page, "año <i>.csv", "text\n" + f"{MARKUP}\n" * rows)
    expect(page.get_by_role("progressbar")).to_have_attribute("max", str(rows))
    expect(page.get_by_text(f"0 of {rows} rows")).to_be_visible()
    held.free.set()
    expect(page.get_by_role("link", name="Download año <i>-answers.csv")).to_be_focused()
    with page.expect_download() as download:
        page.keyboard.press("Enter")
    with download.value.path().open(encoding="utf-8") as file:
        assert [row["text"] for row in csv.DictReader(file) if row["sexist"]] == [MARKUP] * rows
    expect(page.get_by_role("progressbar")).to_be_hidden()


def test_mistakes_are_shown_and_can_be_mended(opened, saved):
    page = opened(token="secret")
    page.get_by_label("Drop a file").set_input_files(saved("<i>a</i>,b\n1,a post\n"))
    expect(page.get_by_role("alert")).to_contain_text("access token")
    page.get_by_label("Access token").fill("secret")
    page.get_by_role("button", name="Check the file").press("Enter")
    expect(page.get_by_role("alert")).to_contain_text("<i>a</i>")
    page.get_by_label("Column").fill("b")
    page.keyboard.press("Enter")
    expect(page.get_by_role("link", name="Download posts-answers.xlsx")).to_be_visible()
    expect(page.get_by_role("alert")).to_have_count(0)


def test_a_file_can_be_cancelled(opened, held):
    drop(page := opened(held), "a.csv", "text\na post\n")
    expect(page.get_by_text("0 of 1 rows")).to_be_visible()
    page.get_by_role("button", name="Cancel").press("Enter")
    held.free.set()
    expect(page.get_by_role("progressbar")).to_be_hidden()
    expect(page.get_by_label("Drop a file")).to_be_focused()


def test_the_limits_are_those_on_the_runs_card_as_text(served, counted):
    last_item = (READY / "README.md").read_text("utf-8").rpartition("\n- ")[2]
    assert " ".join(last_item.split()[:4]) in served().get("/").text
    ((run := counted()) / "README.md").write_text("## Limitations\n\n- <b>Mine</b>\n\n## Data\nNo")
    assert "<ul>\n<li>&lt;b&gt;Mine&lt;/b&gt;</li>\n</ul>" in served(run=run).get("/").text
    (run / "README.md").unlink()
    page = served(run=run).get("/").text
    assert "<li>Intended use: Research" in page
    assert "<li>It repeats its training labels" in page
