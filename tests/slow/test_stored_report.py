"""The report on an OUT in S3, written there too."""

import pytest
from playwright.sync_api import expect

from staged_report import CHROMIUM, DESKTOP, PHONE, chromium, opened, publish, whole_shop

pytestmark = [pytest.mark.slow, pytest.mark.skipif(not CHROMIUM, reason="needs chromium on PATH")]


def test_a_report_on_s3_is_a_web_page_that_works(lab, bucket):
    out = publish(bucket / "out", whole_shop())
    (out / "_work" / "tue" / "ingest" / "given.parquet").write_json("")
    assert lab.cobuy("report", "--out", out).stdout.strip() == "s3://shop/team/out/report.html"
    with out.fs.open_input_stream((out / "report.html").path) as stream:
        assert stream.metadata()["Content-Type"] == b"text/html; charset=utf-8"
        (lab.folder / "report.html").write_bytes(stream.read())
    with chromium() as browser:
        for device in (DESKTOP, PHONE):
            with opened(browser, lab.folder / "report.html", device) as page:
                expect(page.locator("#status")).to_contain_text("Run tue has not finished")
                page.get_by_label("Find a product").fill("regency")
                page.locator("#matches a").click()
                expect(page.locator("#list li")).to_have_count(2)
    lab.cobuy("report", "--out", out, "--customer-ids", "--file", "s3a://shop/team/out/named.html", code=2)
