"""Take the README's picture of a report: python -m benchmarks.screenshot REPORT.html IMAGE.png"""

import io
import shutil
from pathlib import Path

import typer
from PIL import Image
from playwright.sync_api import sync_playwright


def main(report: Path, image: Path) -> None:
    with sync_playwright() as browsers:
        flags = ["--disable-background-networking", "--disable-component-update", "--disable-gpu"]
        browser = browsers.chromium.launch(executable_path=shutil.which("chromium"), args=flags)
        page = browser.new_page(viewport={"width": 900, "height": 1200})
        page.goto(report.resolve().as_uri())
        height = page.locator(".labels").evaluate("table => table.getBoundingClientRect().bottom")
        shot = page.screenshot(clip={"x": 0, "y": 0, "width": 900, "height": height + 8})
    Image.open(io.BytesIO(shot)).convert("RGB").quantize(128).save(image, optimize=True)


if __name__ == "__main__":
    typer.run(main)
