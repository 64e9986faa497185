"""Chromium and Firefox on the virtual screen, behind one small interface."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from os import environ
from typing import Any

from selenium import webdriver

from benchmarks.timing.screen import HEIGHT, WIDTH
from tests.support.browser import chromium
from tests.support.needs import program
from tests.support.server import free_port


@dataclass(frozen=True)
class Window:
    name: str
    version: str
    goto: Callable[[str], object]
    evaluate: Callable[[str], Any]  # takes an expression


@contextmanager
def chromium_window(display: str) -> Iterator[Window]:
    with chromium(
        headless=False,
        env={**environ, "DISPLAY": display},
        args=["--window-position=0,0", f"--window-size={WIDTH},{HEIGHT}"],
    ) as browser:
        page = browser.new_page(no_viewport=True)
        yield Window("Chromium", browser.version, page.goto, page.evaluate)


@contextmanager
def firefox_window(display: str) -> Iterator[Window]:
    options = webdriver.FirefoxOptions()
    options.binary_location = program("firefox-esr", "firefox")
    options.set_preference("network.proxy.type", 0)
    service = webdriver.FirefoxService(
        program("geckodriver"), port=free_port(), env={**environ, "DISPLAY": display}
    )
    with webdriver.Firefox(options, service) as firefox:
        firefox.set_window_rect(0, 0, WIDTH, HEIGHT)
        yield Window(
            "Firefox",
            firefox.capabilities["browserVersion"],
            firefox.get,
            lambda expression: firefox.execute_script(f"return {expression}"),
        )
