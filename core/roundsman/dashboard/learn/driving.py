"""The lesson that puts the driving into the model."""

import streamlit as st

from roundsman.comparison.models import TITLES, Contender
from roundsman.dashboard import player
from roundsman.dashboard.learn.layout import kept, lay_out, page, picture, signed, suggest
from roundsman.lessons.driving import DAYS, STEPS, DrivingLesson, driving_lesson
from roundsman.player import Options, Run
from roundsman.plots.lessons_practice import driving_figure

# What each model climbs, and what comes of it.
_THEORY: dict[Contender, tuple[str, str]] = {
    "textbook": (
        r"F = \sum_{i,k} q_{ik} \log p_{ik} - \sum_{i,k} q_{ik} \log q_{ik}",
        "**Textbook EM** knows nothing of driving. A thin ellipse along a street explains its "
        "stops very well, so the territories around it must drive across it.",
    ),
    "compact": (
        r"\begin{aligned} F = {} & \sum_{i,k} q_{ik} \log p_{ik} - T \sum_{i,k} q_{ik} \log q_{ik}"
        r" \\ & + \log \text{prior}(\Sigma) \end{aligned}",
        "**The compact mixture** adds a prior against thin ellipses, and does not fit the weights. "
        "A temperature $T < 1$ sharpens the borders. It gives up likelihood for territories that "
        "keep apart.",
    ),
    "tours": (
        r"\begin{aligned} F = {} & \sum_{i,k} q_{ik} \log p_{ik} - \sum_{i,k} q_{ik} \log q_{ik}"
        r" \\ & - \beta \sum_k \text{length}_k \end{aligned}",
        "**The mixture of tours** makes each territory a ring of small Gaussians through the "
        "depot, and charges for its length. As they narrow, the ring becomes a route.",
    ),
}


def driving() -> None:
    experiment, theory = lay_out(
        "Likely is not short",
        "Six vehicles share a day's 180 parcels in a town with two long streets. Three models "
        "start from the same means, and each territory is driven just as EM left it.",
    )
    with experiment:
        left, right = st.columns([3, 2], gap="medium")
        model = left.segmented_control(
            "Model",
            STEPS,
            default=STEPS[0],
            required=True,
            format_func=str.title,
            **kept("model"),
        )
        lesson = driving_lesson(right.slider("Day", 1, DAYS, **kept("day")))
        picture(driving_figure(lesson, model), "driving")
    with theory:
        formula, words = _THEORY[model]
        st.markdown(words)
        st.latex(formula)
        st.table(_marks(lesson), border="horizontal")
        st.caption("The beads' width is not fitted, so the tours' likelihood does not compare.")
        suggest(
            "Go from Textbook to Compact to Tours, and play each one below. Then change the day."
        )
    plan = lesson.plans[model]
    if plan.territories is not None:
        run = Run(plan.territories.history, vehicles=plan.territories.vehicles, plan=plan)
        with page():
            player.show("learn-rings", [run], plan.problem, options=Options(height=420))


def _marks(lesson: DrivingLesson) -> dict[str, list[str]]:
    likelihoods = map(lesson.log_likelihood, STEPS)
    changes = ["", *(f" ({signed(-100 * lesson.saving(model))}%)" for model in STEPS[1:])]
    return {
        " ": [TITLES[model] for model in STEPS],
        "Log-likelihood": ["–" if value is None else signed(value) for value in likelihoods],
        "Distance": [
            f"**{lesson.plans[model].distance:.1f}**{change}"
            for model, change in zip(STEPS, changes, strict=True)
        ],
    }
