"""The page, in a real browser."""

import os
import shutil

import pytest
from playwright.sync_api import expect, sync_playwright

from exist_ensemble.serve.batcher import BATCH_TEXTS
from tests.serve.conftest import requests, wait_until
from tests.serve.test_files import MANY, PICTURE, TWO_OF_PROSE, rows_of
from tests.serve.test_routes import LONG, POSTS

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
    expect.set_options(timeout=15_000)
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
        page.client = served(*model, **options)
        page.goto(str(page.client.base_url))
        return page

    yield open_page
    assert page.evaluate(FITS)
    page.close()
    assert not faults
    assert all(url.startswith(urls[0]) for url in urls)


def drop(page, name, text):
    transfer = page.evaluate_handle(DROPPED, [name, text])
    page.dispatch_event("#drop", "drop", {"dataTransfer": transfer})


def downloaded(page):
    with page.expect_download() as download:
        page.get_by_role("link", name="Download").press("Enter")
    return download.value.path().read_bytes()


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


def test_a_long_post_shows_its_span_and_an_unanswered_one_its_reason(opened):
    def check(text):
        page.get_by_label("The post", exact=True).fill(text)
        page.get_by_role("button", name="Check the post").click()

    page = opened()
    check(LONG)
    expect(page.get_by_text("This part decided")).to_be_visible()
    expect(page.locator("#answer .post")).to_contain_text(POSTS[0])
    expect(page.locator("#answer b").first).to_be_in_viewport()
    expect(page.locator("#answer dd small")).to_contain_text("women")
    check("[removed]")
    expect(page.locator("#answer")).to_contain_text("no answer. It is only the notice of a removed")


def test_a_dropped_file_shows_its_progress_and_what_was_read_on_the_screen(opened, held):
    page, rows = opened(held), BATCH_TEXTS + 1
    page.get_by_label("Answers as").select_option("csv")
    drop(page, "año <i>.csv", "text\n" + f"{MARKUP}\n" + "alpha\n" * (rows - 1))
    expect(page.get_by_role("progressbar")).to_have_attribute("max", str(rows))
    expect(page.get_by_role("progressbar")).to_be_in_viewport(ratio=1)
    expect(page.get_by_text(f"0 of {rows} rows")).to_be_in_viewport(ratio=1)
    held.free.set()
    expect(
        link := page.get_by_role("link", name="Download año <i>-answers.csv")
    ).to_be_in_viewport()
    expect(page.locator("#read")).to_contain_text("text from 'text'")
    expect(page.get_by_role("progressbar")).to_be_hidden()
    texts = [row["text"] for row in rows_of(downloaded(page)) if row["sexist"]]
    assert texts == [MARKUP] + ["alpha"] * (rows - 1)
    assert (page.locator("img").count(), link.count()) == (0, 1)


def test_the_column_is_chosen_from_a_preview_and_for_one_file_only(opened):
    (page := opened()).get_by_label("Answers as").select_option("csv")
    drop(page, "a.csv", TWO_OF_PROSE.replace("text,comment_text", "said,<i>reply</i>"))
    expect(page.get_by_role("alert")).to_be_in_viewport(ratio=1)
    expect(page.locator("#columns")).to_be_in_viewport(ratio=0.99)
    choices = page.inner_text("#choices")
    page.get_by_role("radio", name="<i>reply</i> What a lovely day").check()
    assert downloaded(page).decode("utf-8-sig").startswith("<i>reply</i>,")
    assert page.inner_text("#choices") == choices
    drop(page, "b.csv", "text,<i>reply</i>\nWe walked along the river all day,no\n")
    expect(page.get_by_role("radio", name="text We walked")).to_be_checked()
    assert downloaded(page).decode("utf-8-sig").startswith("text,")


def test_an_old_download_is_never_on_offer(opened, held, saved):
    def choose(text):
        path = saved(f"text\n{text}\n")
        os.utime(path, (len(text), len(text)))  # however coarse the disk's clock
        page.get_by_label("Drop a file").set_input_files(path)

    held.free.set()
    link = (page := opened(held)).get_by_role("link", name="Download")
    choose("A post")
    expect(link).to_have_text("Download posts-answers.xlsx")
    held.free.clear()
    page.get_by_label("Answers as").select_option("csv")
    assert not link.count()
    held.free.set()
    assert rows_of(downloaded(page))[0]["text"] == "A post"
    choose("An edited post")
    expect(page.locator("#read")).to_contain_text("An edited post")
    assert rows_of(downloaded(page))[0]["text"] == "An edited post"
    saved("text\nEdited, but not chosen again\n")
    page.evaluate("window.dispatchEvent(new Event('focus'))")
    expect(page.get_by_role("alert")).to_contain_text("posts.csv has changed")
    assert not link.count()


def test_mistakes_are_on_the_screen_and_can_be_mended(opened, saved):
    page = opened(token="secret")
    page.get_by_label("Drop a file").set_input_files(saved(PICTURE, "photo.png"))
    expect(alert := page.get_by_role("alert")).to_contain_text("access token")
    expect(alert).to_be_in_viewport(ratio=1)
    page.get_by_label("Access token").fill("secret")
    page.get_by_role("button", name="Try again").press("Enter")
    expect(alert).to_contain_text("picture")
    expect(alert).to_be_in_viewport(ratio=1)


def test_a_file_waits_its_turn_and_can_be_cancelled(opened, held):
    page = opened(held)
    with page.client.stream("POST", "/files?name=a.csv", content=MANY) as first:
        with page.client.stream("POST", "/files?name=a.csv", content=MANY):
            drop(page, "a.csv", "text\na post\n")
            expect(page.get_by_text("Waiting for a turn")).to_be_visible()
        expect(page.get_by_text("0 of 1 rows")).to_be_visible()
        page.get_by_role("button", name="Cancel").press("Enter")
        expect(page.get_by_role("progressbar")).to_be_hidden()
        expect(page.get_by_label("Drop a file")).to_be_focused()
        wait_until(lambda: requests(page.client, "/files", 499) == 2)
        assert first.status_code == 200


def test_the_categories_and_limits_are_in_plain_words(opened):
    page = opened()
    categories = ["threats", "derogation", "animosity", "prejudiced discussion"]
    expect(page.locator("#categories dt")).to_have_text(categories)
    expect(page.get_by_text("It misses many sexist posts")).to_be_visible()
    text = page.inner_text("main")
    assert not [name for name in ("EDOS", "EXIST", "DynaHate", "token", ".md") if name in text]


def test_the_docs_work_offline(opened):
    page = opened(token="secret")
    page.set_viewport_size({"width": 1000, "height": 800})
    page.get_by_role("link", name="API for programs").click()
    page.get_by_role("button", name="Authorize").click()
    page.get_by_label("auth-bearer-value").fill("secret")
    page.get_by_role("button", name="Apply credentials").click()
    page.get_by_role("button", name="Close").last.click()
    for path in ("/predict", "/tasks/{task}", "/files"):
        route = page.locator(".opblock", has=page.locator(f'[data-path="{path}"]'))
        route.locator(".opblock-summary-control").click()
        route.get_by_role("button", name="Try it out").click()
        route.get_by_role("button", name="Execute").click()
        expect(route.locator(".live-responses-table tbody .response-col_status")).to_have_text(
            "200"
        )


def test_the_limits_are_those_on_the_runs_card_as_text(served, counted):
    ((run := counted()) / "README.md").write_text("## Limitations\n\n- <b>Mine</b>\n\n## Data\nNo")
    assert "<ul>\n<li>&lt;b&gt;Mine&lt;/b&gt;</li>\n</ul>" in served(run=run).get("/").text
    (run / "README.md").unlink()
    page = served(run=run).get("/").text
    assert "<li>Intended use: Research" in page
    assert "<li>It repeats its training labels" in page
