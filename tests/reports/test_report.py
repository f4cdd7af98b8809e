import io
import os
import shutil

import pytest
from helpers import graded, patients, quick_search

import costopt
from costopt.reports.plots import KINDS


@pytest.fixture(scope="module")
def report():
    return quick_search(*patients(2500), timestamps="seen").report(by="stage")


@pytest.mark.parametrize("kind", KINDS)
def test_every_plot_draws(report, kind):
    figure = report.plot(kind)
    figure.savefig(io.BytesIO(), format="png")
    assert figure.axes[0].get_title() and figure.axes[0].has_data()


def test_labels_stay_text_in_a_report_on_three_classes(tmp_path):
    X, y = graded(400)
    y = y.map({"well": "</script><img src=x>", "mild": r"$\nonsense$", "severe": "病"})
    result = quick_search(X, y, None, positive="</script><img src=x>")
    result.report(tmp_path / "report.html")
    page = (tmp_path / "report.html").read_text(encoding="utf-8")
    assert "<img src=x" not in page and page.count("</script>") == 1
    assert "://" not in page
    with pytest.raises(costopt.CostoptError, match="Did you mean 'roc'"):
        result.plot("rock")


@pytest.mark.skipif(not shutil.which("chromedriver"), reason="needs chromium and its driver")
def test_the_control_moves_the_operating_point_in_a_browser(result, tmp_path):
    from selenium import webdriver
    from selenium.webdriver.common.keys import Keys

    result.report(tmp_path / "report.html")
    options = webdriver.ChromeOptions()
    flags = ["--headless", "--disable-background-networking", "--disable-component-update"]
    flags += ["--disable-quic", "--host-resolver-rules=MAP * ~NOTFOUND"]
    for flag in flags + ["--no-sandbox"] * (hasattr(os, "geteuid") and os.geteuid() == 0):
        options.add_argument(flag)
    with webdriver.Chrome(
        options, webdriver.ChromeService(shutil.which("chromedriver"))
    ) as browser:
        browser.get((tmp_path / "report.html").as_uri())
        rate, start = (
            result.best.performance["estimate"]["prevalence"],
            result.front["recommended"].argmax(),
        )
        for steps in (0, 5):
            browser.find_element("id", "point").send_keys(Keys.ARROW_RIGHT * steps)
            row = result.front.loc[start + steps]
            assert browser.find_element("id", "caught").text == str(
                round(1000 * rate * row["sensitivity"])
            )
            needless = round(1000 * (1 - rate) * (1 - row["specificity"]))
            assert browser.find_element("id", "needless").text == str(needless)
        browser.find_element("id", "reset").click()
        assert "recommended" in browser.find_element("id", "label").text
        metrics = {"width": 360, "height": 700, "deviceScaleFactor": 1, "mobile": False}
        browser.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", metrics)
        assert browser.execute_script("return document.documentElement.scrollWidth") <= 360
        assert not browser.get_log("browser")
