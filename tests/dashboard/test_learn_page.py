"""The Learn page under Streamlit's test runner."""

import pytest

from tests.dashboard.apptest import open_app, press, said

LESSONS = {
    "1 Memberships": {"walk": (0, 100), "hardness": ("Hard", "Soft")},
    "2 The bound": {"half-steps": (1, 14), "start": (-3.0, 6.0)},
    "3 K-means as a limit": {"sigma": (3.2, 0.1)},
    "4 Where K-means fails": {"case": ("round", "spreads"), "strength": (0, 50)},
    "5 Local maxima": {"starts": (30, 5)},
    "6 Capacity as a price": {"capacity": (300, 205), "refits": (0, 10)},
    "7 Likely is not short": {"model": ("textbook", "tours")},
    "8 Near is not cheap": {"up": (0, 40)},
    "9 One day overfits": {"past": (1, 20)},
}


@pytest.mark.parametrize("lesson", LESSONS)
def test_the_picture_follows_the_sliders_to_their_ends(lesson):
    pictures = []
    for end in 0, 1:
        sliders = {f"learn-{name}": ends[end] for name, ends in LESSONS[lesson].items()}
        app = open_app("learn", widgets=sliders, lesson=lesson)
        assert not app.exception
        assert app.latex
        pictures.append(app.get("plotly_chart")[0].proto.spec)
    assert pictures[0] != pictures[1]


def test_a_start_from_the_list_stays_chosen_until_there_are_too_few_starts():
    app = open_app("learn", widgets={"learn-starts": 8}, lesson="5 Local maxima")
    app.selectbox(key="learn-listed").select(("k-means++", 7))
    for starts, seeding in (8, "k-means++"), (9, "k-means++"), (5, "random"):
        app.session_state["lesson"] = "5 Local maxima"
        app.slider(key="learn-starts").set_value(starts).run()
        assert not app.exception
        assert app.selectbox(key="learn-listed").value[0] == seeding


def test_the_lesson_on_local_maxima_ends_with_a_way_out():
    app = open_app("learn", lesson="5 Local maxima")
    app.session_state["lesson"] = "5 Local maxima"
    press(app, "Merge and split")
    assert "led to a better local maximum" in said(app)
