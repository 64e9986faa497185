"""One whole run in Firefox, which has no Element Timing."""

from urllib.parse import urlencode

from selenium import webdriver
from selenium.webdriver.common.by import By

from studydb.payments.codes import completion_code
from tests.support.keys import with_key
from tests.support.needs import program
from tests.support.participant import prolific_link
from tests.support.server import free_port, wait_until


def test_a_whole_run_in_firefox(make_site, monkeypatch):
    site = make_site(block_size=4, practice=2)
    # The redirect must never reach Prolific.
    monkeypatch.setattr("studydb.participants.recruiters.COMPLETE_URL", f"{site.url}/healthz?cc=")
    options = webdriver.FirefoxOptions()
    options.binary_location = program("firefox-esr", "firefox")
    options.add_argument("-headless")
    options.set_preference("network.proxy.type", 0)
    service = webdriver.FirefoxService(program("geckodriver"), port=free_port())

    with webdriver.Firefox(options, service) as firefox:

        def shown(selector):
            def find():
                found = firefox.find_elements(By.CSS_SELECTOR, selector)
                return found and found[0].is_displayed() and found[0]

            return wait_until(find)

        def press(keys, once):
            shown(once)
            webdriver.ActionChains(firefox).send_keys(keys).perform()

        firefox.get(f"{site.url}/?{urlencode(with_key(site.url, prolific_link()))}")
        assert firefox.execute_script("return crossOriginIsolated")
        for button in ("[value=agree]", "#to-check button", "input[value='2']", "#check button"):
            shown(button).click()
        press("qp", once="#key-check")
        press(" ", once="#before-practice")
        for position in range(8):
            if position == 2:
                press(" ", once="#before-block")
            shown(f"#stage [data-position='{position}']")
            webdriver.ActionChains(firefox).pause(0.31).send_keys("qp"[position % 2]).perform()
            if position < 2:
                press(" ", once="#feedback p:not([hidden])")
        shown("#comment button").click()
        shown("#debrief button").click()
        wait_until(lambda: "?cc=" in firefox.current_url)
        assert firefox.current_url.endswith(completion_code(site.study, "completed"))

    (person,) = site.people()
    assert (person.status, person.browser.split()[0]) == ("completed", "Firefox")
    assert [trial.key for trial in site.trials()] == list("qp" * 4)
    assert all(trial.onset_source == "refresh" and trial.rt_ms > 300 for trial in site.trials())
