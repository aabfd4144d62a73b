"""The lessons on EM in use."""

import streamlit as st

from roundsman._support.phrases import count
from roundsman.dashboard import player, widgets
from roundsman.dashboard.learn.layout import kept, lay_out, page, picture, readings, signed, suggest
from roundsman.lessons.failures import Case, failure_lesson
from roundsman.lessons.maxima import MOST_STARTS, MaximaLesson, maxima_lesson, replay
from roundsman.lessons.price import CAPACITIES, price_lesson
from roundsman.player import Options, Run
from roundsman.plots import lessons_practice as figures
from roundsman.settings import Seeding

_CASES: dict[Case, tuple[str, str]] = {
    "skewed": (
        "Skewed",
        "**Skew.** Two long streets run side by side. The far end of your own street is farther "
        "off than the street next door, so K-means cuts across both. The mixture measures "
        "distance in each group's own shape, $\\Sigma_k$.",
    ),
    "spreads": (
        "Unequal spreads",
        "**Unequal spreads.** The wide group reaches well past the midpoint, and K-means hands "
        "those stops to the tight one. The mixture scales each distance by the spread, so its "
        "border wraps around the tight group.",
    ),
    "counts": (
        "Unequal counts",
        "**Unequal counts.** At the midpoint a stop is far likelier to be from the big group, yet "
        "K-means calls it even. The stops that it takes drag the small group's mean inwards, and "
        "the border follows. The mixture's $\\log \\varphi_k$ pushes the border the other way.",
    ),
    "round": (
        "Round and equal",
        "**Round, equal groups** are what K-means assumes. The extra terms cancel, the two borders "
        "all but coincide, and K-means gets there with less work.",
    ),
}
_MIXTURE_COST = r"""\begin{aligned}
& (x - \mu_k)^\top \Sigma_k^{-1} (x - \mu_k) && \text{\small shape} \\
& + \log \det \Sigma_k && \text{\small spread} \\
& - 2 \log \varphi_k && \text{\small weight}
\end{aligned}"""


def failures() -> None:
    experiment, theory = lay_out(
        "K-means always cuts midway between its means",
        "That is right for round groups of equal spread and equal count. These stops come from "
        "two known groups, so each model can be marked. The **adjusted Rand index** is 1 for the "
        "true groups and 0 for a guess.",
    )
    with experiment:
        case = st.segmented_control(
            "The groups are",
            list(_CASES),
            default="skewed",
            required=True,
            format_func=lambda case: _CASES[case][0],
            label_visibility="collapsed",
            **kept("case"),
        )
        percent = st.slider(
            "How strongly", 0, 100, 100, 5, "%d%%", disabled=case == "round", **kept("strength")
        )
        lesson = failure_lesson(case, percent / 100)
        picture(figures.failure_figure(lesson), "failures")
    with theory:
        st.markdown("A stop joins the territory that costs it least. K-means counts only distance:")
        st.latex(r"\lVert x - \mu_k \rVert^2")
        st.markdown("The mixture counts shape, spread and weight:")
        st.latex(_MIXTURE_COST)
        attempts = [lesson.attempts["kmeans"], lesson.attempts["gmm"]]
        marks = {
            " ": ["K-means", "Mixture"],
            "Rand index": [f"**{signed(attempt.rand_index, 2)}**" for attempt in attempts],
            "Misplaced": [count(int(attempt.wrong.sum()), "stop") for attempt in attempts],
        }
        st.table(marks, border="horizontal")
        st.markdown(_CASES[case][1])
        suggest("Slide to 0%, where the borders agree, and then back to watch them part.")


def maxima() -> None:
    experiment, theory = lay_out(
        "EM finds a peak, not always the highest",
        "EM only goes uphill, so its start decides where it ends. Each dot is a whole fit of six "
        "territories to the same six villages. Click one to replay it.",
    )
    with experiment:
        left, right = st.columns(2, gap="medium")
        starts = left.slider("Starts of each kind", 5, MOST_STARTS, MOST_STARTS, **kept("starts"))
        lesson = maxima_lesson(starts)
        seeding, seed = _picked(lesson)
        figure = figures.maxima_figure(lesson, (seeding, seed))
        picture(figure, "maxima", on_select=_pick_clicked, selection_mode="points")
        with right:
            _pick_from_list(lesson, (seeding, seed))
    with theory:
        st.markdown(
            "A **random** start takes any six stops as means, often two in one village. "
            "**k-means++** prefers a stop far from the means that it has so far:"
        )
        st.latex(r"P(\text{next mean} = x_i) \propto \min_k \lVert x_i - \mu_k \rVert^2")
        st.markdown(
            "Neither is sure. If a start reaches the top with probability $p$, all $n$ "
            "**restarts** miss it with probability $(1 - p)^n$."
        )
        suggest("Click a grey dot. Territories crowd one village while another spans two.")
    chosen = "learn-picked" in st.session_state
    with page():
        options = Options(height=380, autoplay=chosen, at_end=not chosen)
        player.show("learn-replay", [Run(replay(seeding, seed))], options=options)


def _picked(lesson: MaximaLesson) -> tuple[Seeding, int]:
    """The start that the user chose, or else the middling random one."""
    seeding, seed = st.session_state.get("learn-picked", ("random", MOST_STARTS))
    if seed < len(lesson.finals[seeding]):
        return seeding, seed
    ranked = lesson.ranked("random")
    return "random", ranked[len(ranked) // 2]


def _pick_clicked() -> None:
    for start in widgets.clicked("learn-maxima"):
        st.session_state["learn-picked"] = tuple(start)


def _pick_from_list(lesson: MaximaLesson, picked: tuple[Seeding, int]) -> None:
    """The same choice as a click, for the keyboard."""
    starts = {}
    for seeding, name in figures.SEEDING_NAMES.items():
        for seed in lesson.ranked(seeding):
            final = signed(lesson.finals[seeding][seed])
            starts[f"{name} start {seed + 1}: ends at {final}"] = seeding, seed
    st.session_state["learn-listed"] = next(name for name in starts if starts[name] == picked)

    def pick() -> None:
        st.session_state["learn-picked"] = starts[st.session_state["learn-listed"]]

    st.selectbox("Replay", list(starts), key="learn-listed", on_change=pick)


def price() -> None:
    experiment, theory = lay_out(
        "A capacity is a price",
        "Two vehicles share 400 parcels, one to a stop, and the town has about 280 of them. When "
        "the town's vehicle is full, the E-step charges for joining it, just enough to send the "
        "excess to the village.",
    )
    with experiment:
        left, right = st.columns([3, 2], gap="medium")
        capacity = left.select_slider("Capacity, tightening", CAPACITIES, 230, **kept("capacity"))
        refits = right.slider("M-steps allowed", 0, 10, 0, **kept("refits"))
        lesson = price_lesson(capacity, refits)
        picture(figures.price_figure(lesson), "price")
        left, right = st.columns(2)
        with left:
            picture(figures.price_curve_figure(lesson), "price-curve")
        with right:
            picture(figures.price_gap_figure(lesson), "price-gap")
    with theory:
        st.markdown(
            "The E-step now picks the best $q$ whose loads fit: $\\sum_i w_i\\, q_{ik} \\le Q$, "
            "for demands $w_i$. The answer is the posterior, discounted by a price:"
        )
        st.latex(r"q_{ik} \propto p_{ik}\, e^{-\lambda_k w_i}, \quad \lambda_k \ge 0")
        step = lesson.chosen.step
        readings(
            {
                "The town's price $\\lambda$": f"{lesson.chosen.prices[0]:.2f}",
                "Log-likelihood": signed(step.log_likelihood),
                "Objective $F$": signed(step.objective),
                "KL gap between them": signed(lesson.chosen.gap),
            }
        )
        st.markdown(
            "Since $q$ is no longer the posterior, the gap of lesson 2 stays open. EM still "
            "climbs $F$, and $\\lambda$ is what one more parcel of capacity would add to it."
        )
        suggest(
            "Tighten from 300: the price is zero until the vehicle fills. Then allow M-steps. The "
            "Gaussians move to fit their new stops, so $F$ rises and a lower price will do. "
            "The dotted curves show where they began."
        )
