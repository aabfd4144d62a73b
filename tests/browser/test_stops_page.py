"""The Stops page, worked as a dispatcher would."""

from pathlib import Path

from playwright.sync_api import expect

from roundsman.reading import read_stops

INPUTS = Path(__file__).parents[1] / "reading" / "inputs"


def test_files_are_mended(open_app, tmp_path):
    """One tab for all three, since loading the page takes longer than any of them."""
    app = open_app("/stops")
    a_row_is_mended_another_removed_and_the_depot_picked(app, tmp_path)
    an_unreadable_file_is_rescued(app, tmp_path)
    a_chosen_encoding_outlasts_other_choices(app, tmp_path)


def facts(app):
    return app.sidebar.get_by_test_id("stCaptionContainer").first


def an_unreadable_file_is_rescued(app, tmp_path):
    app.upload(INPUTS / "swapped_columns.csv")
    expect(app.page.get_by_test_id("stMain").get_by_text("look swapped")).to_be_visible()
    app.click("Swap latitude and longitude")
    expect(facts(app)).to_contain_text("3 stops")

    unnamed = tmp_path / "unnamed.csv"
    unnamed.write_text("shop,across,upward,sacks\n<b>a</b>,10,200,3\nb,30,400,4\n")
    app.upload(unnamed)
    expect(app.page.get_by_test_id("stMain").get_by_text("No coordinates")).to_be_visible()
    app.click("Planar")
    for label, column in (("x", "across"), ("y", "upward"), ("Demand", "sacks")):
        app.page.locator(f".st-key-stops-{label}").get_by_role("combobox").click()
        app.page.get_by_role("option", name=column).click()
        app.settle()
    expect(facts(app)).to_contain_text("2 stops, demand 7")
    assert read_stops(app.download("Template")).depot is not None


def a_chosen_encoding_outlasts_other_choices(app, tmp_path):
    path = tmp_path / "dos.csv"
    path.write_bytes("id,lat,lon\nA,40.41,-3.71\nB,Añil,-3.72\n".encode("cp850"))
    app.upload(path)
    app.page.locator(".st-key-stops-Encoding").get_by_role("combobox").click()
    app.page.get_by_role("option", name="Western, DOS").click()
    app.settle()
    app.click("Swap latitude and longitude")
    expect(app.page.get_by_text("Line 3: its longitude 'Añil'")).to_be_visible()


def a_row_is_mended_another_removed_and_the_depot_picked(app, tmp_path):
    path = tmp_path / "friday.csv"
    path.write_text("lat,lon,id\n40.41,-3.71,A\noops,-3.72,B\n40.43,-3.70,C\n40.44,-3.75,D\n")
    app.upload(path)
    expect(app.page.get_by_text("Line 3: its latitude 'oops' is not a number")).to_be_visible()

    table = app.page.locator(".dvn-scroller").element_handle()
    app.type_in_cell(x=360, y=52, text="40.42")  # the first latitude, after our own four columns
    assert table.evaluate("table => table.isConnected"), "it would have jumped to the top"
    expect(facts(app)).to_contain_text("4 stops", timeout=30_000)
    app.settle()

    for button, left in (("Remove", "3 stops"), ("Make it the depot", "2 stops")):
        app.page.locator(".scatterlayer .point").first.click(force=True)
        app.page.get_by_role("button", name=button).click()
        app.settle()
        expect(facts(app)).to_contain_text(left)
    mended = read_stops(app.download("Mended table"))
    assert mended.table["lat"].tolist() == ["40.42", "40.43", "40.44"]
    expect(app.page.get_by_text("from the table, at 40.42, -3.72")).to_be_visible()
    app.click("Undo")
    expect(facts(app)).to_contain_text("3 stops")
