"""The labelling page in Chromium, by keyboard alone."""

from urllib.parse import urlsplit

import pytest
from support.browser import PHONE, scrolls_sideways
from support.labelling import ANSWERS, TRUTH, serving, without_labels
from support.runs import POOL, TASK_FILE
from support.toy import write_rows

from pet.data.answers import read_answers

expect = pytest.importorskip("playwright.sync_api").expect
expect.set_options(timeout=30_000)


def stored():
    return [answer.labels for answer in read_answers(ANSWERS)]


def answer(page, *keys):
    """Press keys or type words, and wait until the page has moved on."""
    before = page.inner_text("#text")
    for key in keys:
        (page.keyboard.press if key[0].isupper() else page.keyboard.type)(key)
    expect(page.locator("#text")).not_to_have_text(before, use_inner_text=True)
    return before


def test_answers_outlive_a_reload_a_second_tab_and_a_killed_server(page, toy):
    without_labels()
    with serving() as (process, link):
        page.goto(link)
        expect(page.locator("#reason")).to_contain_text("Random")
        given = []
        for _ in range(8):
            given.append([TRUTH[page.inner_text("#text")]])
            answer(page, given[-1][0], "Enter")
            assert stored() == given
        skipped = answer(page, "ArrowRight")
        answer(page, "ArrowLeft")
        page.reload()
        expect(page.locator("#text")).to_have_text(skipped)
        assert stored() == given

        # Shares come with the first fit, and then every other text has suggestions.
        expect(page.locator("#shares")).to_contain_text("%")
        while "Random" in page.inner_text("#reason"):
            answer(page, "ArrowRight")
        other = page.context.new_page()
        other.goto(link)
        likeliest = other.inner_text(".option:has(.chance) bdi >> nth=0")
        answer(other, other.inner_text(".option kbd >> nth=0"))
        assert stored()[-1] == [likeliest]
        expect(page.locator("#text")).to_have_text(other.inner_text("#text"))
        other.close()

        count = len(stored())
        process.kill()
        process.wait()
        page.keyboard.type("boat\n")
        expect(page.locator("#failure")).to_contain_text("Not saved yet")
        page.close()
    with serving(urlsplit(link).port) as (process, link):
        page = page.context.new_page()
        page.goto(link)
        expect(page.locator("#shares")).to_contain_text("boat")
        assert stored()[count:] == [["boat"]]
        process.terminate()
        assert process.wait() == 0


def test_many_labels_a_text_with_markup_search_and_a_failed_save(page, toy):
    markup = "<img src=x onerror=alert(1)>"
    labels = [markup, *(f"标签{number}" for number in range(149))]
    texts = [{"a": f"{markup} 我的包裹 {number}", "b": "x" * 300} for number in range(30)]
    write_rows(POOL, texts)
    TASK_FILE.write_text(
        f"data: {{unlabeled: {POOL}, multi_label: true}}\nlabels: {labels}\n"
        "patterns: {pair: '{a} {mask} {sep} {b}'}\n"
    )
    page.set_viewport_size(PHONE)
    with serving() as (_, link):
        page.goto(link)
        expect(page.locator("#text")).to_contain_text(markup)
        answer(page, "1", "+", "签148", "Enter", "Enter")
        assert stored() == [[markup, "标签148"]]
        assert page.locator("img").count() == 0
        assert not scrolls_sideways(page)

        page.keyboard.type("/标签148")
        expect(page.locator("#list-note")).to_have_text("Open a text to label it.")
        page.keyboard.press("Enter")
        expect(page.locator("#reason")).to_contain_text("It is labelled")
        whole = ANSWERS.read_text()
        ANSWERS.unlink()
        ANSWERS.mkdir()  # No file can be read or written there.
        page.keyboard.type("+new\n\n")
        expect(page.locator("#failure")).to_contain_text("Not saved yet")
        ANSWERS.rmdir()
        ANSWERS.write_text(whole)
        page.keyboard.press("Enter")
        expect(page.locator("#results")).to_contain_text("new")
        assert stored()[1:] == [[markup, "new", "标签148"]]

        page.keyboard.press("Escape")
        page.keyboard.type("?")
        expect(page.locator("#to-check")).to_have_attribute("aria-current", "true")
