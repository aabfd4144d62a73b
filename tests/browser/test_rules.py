import json

from playwright.sync_api import expect


def type_rules(app, text):
    app.page.get_by_label("Rule lines").fill(text)
    app.click("Apply")


def pick(app, text):
    box = app.page.get_by_label("Picked stops")
    box.fill(text)
    box.press("Enter")
    app.settle()


def move_to(app, vehicle):
    app.page.locator(".st-key-editing-vehicle").get_by_role("combobox").click()
    app.page.get_by_role("option", name=f"Vehicle {vehicle}").click()
    app.settle()
    app.click("Move")


def test_a_rule_is_typed_held_broken_by_hand_saved_and_opened_again(open_app):
    page = (app := open_app("/rules")).page
    verdict, statuses = (
        page.locator(".st-key-editing-verdict"),
        page.locator(".st-key-rule-statuses"),
    )
    type_rules(app, "pin A1 to 3\nsum(volme) <= 50")
    expect(page.get_by_text("Line 2, column 5.")).to_be_visible()
    expect(page.get_by_text("Did you mean volume?")).to_be_visible()

    type_rules(app, "pin A1 to 3")
    expect(verdict).to_contain_text("Legal")
    expect(statuses).to_contain_text("1 stop on vehicle 3")

    pick(app, "A1")
    move_to(app, 2)
    expect(verdict).to_contain_text("Not legal")
    expect(statuses).to_contain_text("broken")
    distance = verdict.locator("strong").inner_text()
    app.expand("Project")
    saved = app.download("Save project")
    assert json.loads(saved.read_text())["rules"]["lines"] == "pin A1 to 3"
    app.click("Undo")
    expect(verdict).not_to_contain_text("Not legal")

    app = open_app("/rules")  # a new session
    expect(page.get_by_label("Rule lines")).to_have_value("")
    app.expand("Project")
    page.locator('[class*="st-key-project-file"] input[type=file]').set_input_files(saved)
    expect(page.get_by_label("Rule lines")).to_have_value("pin A1 to 3", timeout=60_000)
    app.settle()
    expect(verdict.locator("strong")).to_have_text(distance)
    pick(app, "A1")
    expect(page.get_by_text("A1 rides on vehicle 2.")).to_be_visible()


def test_a_click_explains_a_stop_and_the_lasso_picks_several_for_a_rule(open_app):
    page = (app := open_app("/rules")).page
    page.locator(".st-key-editing-frame .point").nth(30).hover(force=True)
    page.locator(".st-key-editing-frame .hovertext").wait_for()
    page.mouse.down()
    page.mouse.up()
    expect(page.get_by_text("rides on vehicle")).to_be_visible(timeout=60_000)

    app.click("Clear 1 stop")
    app.click("Lasso")
    area = page.locator(".st-key-editing-frame .nsewdrag").first.bounding_box()
    x, y = area["x"] + area["width"] / 2, area["y"] + area["height"] / 2
    page.mouse.move(x - 30, y - 30)
    page.mouse.down()
    for right, down in [(15, -30), (15, 10), (-30, 10), (-30, -28)]:
        page.mouse.move(x + right, y + down, steps=3)
    with app.running():
        page.mouse.up()
    picked = page.get_by_label("Picked stops")
    expect(picked).not_to_have_value("", timeout=60_000)
    app.settle()
    ids = picked.input_value()
    assert 1 < len(ids.split(", ")) < 100
    app.click("Together")
    expect(page.get_by_label("Rule lines")).to_have_value(f"together {ids}")
    together = f"{len(ids.split(', '))} stops on vehicle "
    expect(page.locator(".st-key-rule-statuses")).to_contain_text(together)
