"""Players as a notebook holds them: several outputs in one long page."""

import numpy as np
import pandas as pd

from roundsman import GaussianMixture, plots

NAME = '"></iframe></script><b>$kg</b>'
RANDOM = np.random.default_rng(0)
TABLE = pd.DataFrame(RANDOM.normal(size=(90, 3)) * [1, 1000, 1], columns=[NAME, "grams", "c"])
SPANS = """(root) => [0, 1].map((side) => {
    const { pixels, canvas } = root.player.panels[0].map;
    const own = pixels.filter((_, at) => at % 2 === side);
    const room = side ? canvas.clientHeight : canvas.clientWidth;
    return (Math.max(...own) - Math.min(...own)) / room;
})"""


def test_two_players_in_one_page_keep_to_themselves(blank_page):
    model = GaussianMixture(2, random_state=0).fit(TABLE)
    players = plots.player(model, features=list(TABLE)), plots.player(model, features="grams")
    blank_page.set_content("".join(player._repr_html_() for player in players))
    first, second = (blank_page.frame_locator("iframe").nth(place) for place in (0, 1))
    first.locator('.rm-player[data-step="1"]').wait_for()
    assert first.get_by_label("Feature across").input_value() == NAME
    assert min(first.locator(".rm-player").evaluate(SPANS)) > 0.6  # though the units differ

    first.locator(".rm-map").hover()
    blank_page.mouse.wheel(0, 300)
    blank_page.wait_for_function("scrollY > 0", timeout=10_000)

    second.locator(".rm-story").click()
    blank_page.keyboard.press("ArrowRight")
    second.locator('.rm-player[data-step="2"]').wait_for()
    assert first.locator(".rm-badge").inner_text() == "E-step 1"
    assert second.get_by_text("fill the histogram").is_visible()
    assert "Changed component" in second.locator(".rm-foot").inner_text()
