"""Remake report.png from the report of the bundled air model, whose data is made up."""

import shutil
from importlib.resources import files
from io import BytesIO
from pathlib import Path
from tempfile import TemporaryDirectory

from PIL import Image
from playwright.sync_api import sync_playwright

import csdsl

WIDTH = 1000
TIGHTER = "body { margin: 1.2rem auto } figure h2 { margin-top: 1.2rem } figcaption { display: none }"

plan = csdsl.load(str(files("csdsl.models") / "air.cs")).solve()
with TemporaryDirectory() as folder, sync_playwright() as driver:
    page = Path(folder) / "plan.html"
    plan.save(page)
    browser = driver.chromium.launch(executable_path=shutil.which("chromium"))
    tab = browser.new_page(viewport={"width": WIDTH, "height": 1000}, device_scale_factor=1.4)
    tab.goto(page.as_uri())
    tab.add_style_tag(content=TIGHTER)
    maps = tab.locator(".figures").first.bounding_box()
    top = {"x": 0, "y": 0, "width": WIDTH, "height": maps["y"] + maps["height"]}
    picture = Image.open(BytesIO(tab.screenshot(clip=top)))
picture.convert("RGB").save(Path(__file__).with_name("report.png"), optimize=True)
