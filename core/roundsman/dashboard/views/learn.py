"""The Learn page: for each lesson a claim, a picture, and the formula beside it."""

from functools import partial
from typing import Any

import plotly.graph_objects as go
import streamlit as st
from streamlit.delta_generator import DeltaGenerator

from roundsman import lessons
from roundsman._support.phrases import count
from roundsman.comparison.scorecard import TITLES, Contender
from roundsman.dashboard import widgets
from roundsman.dashboard.widgets import kept
from roundsman.lessons import CAPACITIES, CLIMBS, DAYS, MOST_STARTS, SIGMAS, STEPS, Case
from roundsman.player import Run
from roundsman.player.narration import escape_verdict
from roundsman.plots import lessons as figures
from roundsman.plots.lessons import LETTERS
from roundsman.settings import Seeding

_PICKED = "learn-picked"
_WIDEST = 1240  # pixels: any wider, and the formula is no longer beside its picture
# Gives the arrow keys to the first slider of lesson 2, once that has loaded. If the user is walking
# the tabs by key, the focus stays on them.
_FOCUS = """<script>{
  let tries = 40;
  const timer = setInterval(() => {
    const slider = document.querySelector(".st-key-learn-half-steps :is([role=slider], input)");
    if (slider || !--tries) clearInterval(timer);
    const tab = document.activeElement.closest("[role=tab]");
    if (!tab?.matches(":focus-visible")) slider?.focus({ preventScroll: true });
  }, 100);
}</script>"""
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


def _lay_out(claim: str, setting: str, to_try: str) -> tuple[DeltaGenerator, DeltaGenerator]:
    """Write the heading. Returns the place for the experiment, and the card beside it."""
    with st.container(width=_WIDEST):
        st.subheader(claim, anchor=False)
        st.markdown(setting)
        experiment, beside = st.columns([3, 2], gap="medium")
    with beside.container(border=True):
        theory = st.container()
        st.info(f"**Try it.** {to_try}")
    return experiment, theory


def _picture(figure: go.Figure, name: str, **options: Any) -> Any:
    return widgets.chart(figure, f"learn-{name}", config=widgets.NO_TOOLBAR, **options)


def _readings(*rows: tuple[str, str]) -> None:
    """The numbers that the sliders move."""
    table = {"Name": [name for name, _ in rows], "Value": [f"**{value}**" for _, value in rows]}
    st.table(table, border="horizontal", hide_header=True)


def _signed(value: float, digits: int = 1) -> str:
    """With a real minus sign, and none on a zero."""
    return f"{value:z,.{digits}f}".replace("-", "−")


def memberships() -> None:
    experiment, theory = _lay_out(
        "A stop can belong to several territories at once",
        "Suppose that each stop was made in two moves: pick a territory *k* with probability "
        "$\\varphi_k$, then draw a place from its Gaussian, which has a mean "
        "$\\mu_k$ and a covariance $\\Sigma_k$. We see the place. Which territory was "
        "picked is the **hidden variable**.",
        "Walk the stop across a border: its soft memberships change little by little. Switch "
        "to Hard, and one step flips it whole.",
    )
    with experiment:
        left, right = st.columns([2, 1], gap="medium", vertical_alignment="center")
        position = left.slider("Move the ringed stop", 0, 100, 28, 1, "%d%%", **kept("learn-walk"))
        with right:
            kind = widgets.segments("Memberships", ["Soft", "Hard"], **kept("learn-hardness"))
        lesson = lessons.membership_lesson(position)
        _picture(figures.membership_figure(lesson, hard=kind == "Hard"), "memberships")
        _picture(figures.membership_walk_figure(lesson, hard=kind == "Hard"), "membership-walk")
    with theory:
        st.markdown(
            "The **E-step** finds its posterior, by Bayes' rule. Stop *i*'s **membership** of "
            "territory *k* is"
        )
        st.latex(
            r"q_{ik} = \frac{\varphi_k\, \mathcal N(x_i \mid \mu_k, \Sigma_k)}"
            r"{\sum_j \varphi_j\, \mathcal N(x_i \mid \mu_j, \Sigma_j)}"
        )
        st.markdown("For the ringed stop:")
        worked = lesson.worked
        rows = {
            r"Weight $\varphi$": worked["weight"].map("{:.3f}".format),
            r"× density $\mathcal N$": worked["density"].map("{:.4f}".format),
            "= product": worked["product"].map("{:.4f}".format),
            f"÷ sum, {worked['product'].sum():.4f}": worked["soft"].map("**{:.1%}**".format),
            "Hard": worked["hard"].map("{:.0%}".format),
        }
        columns = {name: [row[k] for row in rows.values()] for k, name in enumerate(LETTERS)}
        st.table({" ": list(rows), **columns}, border="horizontal")
        st.markdown(
            "The **M-step** then refits each territory, counting every stop by its membership. "
            "K-means keeps only the hard answer."
        )


def bound() -> None:
    experiment, theory = _lay_out(
        "The log-likelihood cannot fall",
        "The log-likelihood, $\\log L$, says how probable the model finds the stops. Here they lie "
        "along one road and only territory A's mean $\\mu$ is free, so it is one curve. No formula "
        "gives its peak. EM climbs a simpler curve that always lies under it.",
        "Move the first slider a step at a time, as the arrow keys do: touch, climb, touch, "
        "climb. The steps shrink as μ nears the peak, from any start.",
    )
    with experiment:
        left, right = st.columns(2, gap="medium")
        half_steps = left.slider("Half-steps taken", 1, 14, 2, **kept("learn-half-steps"))
        start = right.slider("Starting μ", -3.0, 6.0, 3.2, 0.1, "%.1f", **kept("learn-start"))
        st.html(_FOCUS, unsafe_allow_javascript=True)
        lesson = lessons.bound_lesson(start, half_steps)
        _picture(figures.bound_figure(lesson), "bound")
        _picture(figures.bound_road_figure(lesson), "road")
    with theory:
        st.markdown(
            "Write $p_{ik}$ for weight × density. For any memberships $q$, Jensen's inequality "
            "gives a lower bound:"
        )
        st.latex(r"F = \sum_{i,k} q_{ik} \log \frac{p_{ik}}{q_{ik}}")
        st.latex(r"\log L = F + \underbrace{\mathrm{KL}(q \,\|\, \text{posterior})}_{\ge\, 0}")
        split = lesson.steps[-1].split
        _readings(
            ("Bound $F$", _signed(split.bound, 2)),
            ("\\+ KL gap", _signed(split.gap, 2)),
            ("= log-likelihood", _signed(split.log_likelihood, 2)),
        )
        st.markdown(_narrate(lesson))


def _narrate(lesson: lessons.BoundLesson) -> str:
    now = lesson.steps[-1]
    if now.kind == "E":
        return (
            "**E-step.** μ stays, and $q$ becomes the posterior. The gap closes, so the bound "
            "rises to touch the log-likelihood."
        )
    before = lesson.steps[-2].split
    return (
        f"**M-step.** $q$ stays, and μ moves to the top of the bound, {_signed(now.mean, 2)}. The "
        f"bound gains {now.split.bound - before.bound:.2f}. The log-likelihood touched it and "
        "cannot be under it, so it gains at least as much: "
        f"{now.split.log_likelihood - before.log_likelihood:z.2f}."
    )


def limit() -> None:
    experiment, theory = _lay_out(
        "K-means is EM with the doubt squeezed out",
        "Give every territory the same weight and the same round Gaussian, of standard deviation "
        "$\\sigma$, and let EM move only the means. Then shrink $\\sigma$.",
        "Slide right: the mixed colours vanish and the means land on the crosses. Slide left: "
        "every stop pulls on every mean, until all three merge.",
    )
    with experiment:
        sigma = st.select_slider("σ, shrinking to the right", SIGMAS, 1.6, **kept("learn-sigma"))
        lesson = lessons.limit_lesson(sigma)
        _picture(figures.limit_figure(lesson), "limit")
        _picture(figures.limit_curve_figure(lesson), "limit-curve")
    with theory:
        st.markdown("Weights and normalisers cancel, which leaves a softmax of distances:")
        st.latex(r"q_{ik} \propto \exp\left(-\frac{\lVert x_i - \mu_k \rVert^2}{2\sigma^2}\right)")
        st.markdown(
            "As $\\sigma \\to 0$ the nearest mean takes all. The E-step becomes *join the nearest "
            "mean*, and the M-step *average your own stops*. That is K-means."
        )
        _readings(
            ("Average top membership", f"{lesson.chosen.certainty:.1%}"),
            ("Largest gap to a K-means mean", f"{lesson.chosen.distance:.3f}"),
        )


def failures() -> None:
    experiment, theory = _lay_out(
        "K-means always cuts midway between its means",
        "That is right for round groups of equal spread and equal count. These stops come from "
        "two known groups, so each model can be marked. The **adjusted Rand index** is 1 for the "
        "true groups and 0 for a guess.",
        "Slide to 0%, where the borders agree, and then back to watch them part.",
    )
    with experiment:
        looks = {"format_func": lambda case: _CASES[case][0], **widgets.NO_LABEL}
        case = widgets.segments("The groups are", list(_CASES), **looks, **kept("learn-case"))
        looks = {"step": 5, "format": "%d%%", "disabled": case == "round"}
        percent = st.slider("How strongly", 0, 100, 100, **looks, **kept("learn-strength"))
        lesson = lessons.failure_lesson(case, percent / 100)
        _picture(figures.failure_figure(lesson), "failures")
    with theory:
        st.markdown("A stop joins the territory that costs it least. K-means counts only distance:")
        st.latex(r"\lVert x - \mu_k \rVert^2")
        st.markdown("The mixture counts shape, spread and weight:")
        st.latex(_MIXTURE_COST)
        attempts = [lesson.attempts["kmeans"], lesson.attempts["gmm"]]
        marks = {
            " ": ["K-means", "Mixture"],
            "Rand index": [f"**{_signed(attempt.rand_index, 2)}**" for attempt in attempts],
            "Misplaced": [count(int(attempt.wrong.sum()), "stop") for attempt in attempts],
        }
        st.table(marks, border="horizontal")
        st.markdown(_CASES[case][1])


def maxima() -> None:
    def pick_clicked() -> None:
        for start in widgets.clicked("learn-maxima"):
            st.session_state[_PICKED] = tuple(start)

    experiment, theory = _lay_out(
        "EM finds a peak, not always the highest",
        "EM only goes uphill, so its start decides where it ends. Each dot is a whole fit of six "
        "territories to the same six villages. Click one to replay it.",
        "Click a grey dot. Territories crowd one village while another spans two.",
    )
    with experiment:
        left, right = st.columns(2, gap="medium")
        most = MOST_STARTS
        starts = left.slider("Starts of each kind", 5, most, most, **kept("learn-starts"))
        lesson = lessons.maxima_lesson(starts)
        with right:
            start = _start_to_replay(lesson)
        figure = figures.maxima_figure(lesson, start)
        _picture(figure, "maxima", on_select=pick_clicked, selection_mode="points")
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
    _replay_and_escape(start)


def _replay_and_escape(start: tuple[Seeding, int]) -> None:
    tries = st.session_state.get(key := f"learn-escapes-{start}", 0)
    history = lessons.replay(*start, tries) if tries else lessons.replay(*start)
    chosen = _PICKED in st.session_state or tries > 0
    with st.container(width=_WIDEST):
        looks: dict[str, Any] = {"autoplay": chosen, "at_end": not chosen, "at_move": True}
        widgets.player("learn-replay", [Run(history)], height=380, **looks)
        st.markdown(
            "There is a way out without starting again. No small step carries a territory from a "
            "crowded village to a bare one, but one jump does: **merge** two territories that "
            "share their stops, **split** one that spans two villages, and let EM go on."
        )
        with widgets.row():
            again = partial(st.session_state.update, {key: tries + 1})
            st.button("Merge and split", icon=":material/call_split:", on_click=again)
            st.markdown(escape_verdict(history) if tries else "")


def _start_to_replay(lesson: lessons.MaximaLesson) -> tuple[Seeding, int]:
    """The start that was clicked, or chosen by key from this list; else the middling random one."""
    names = {
        (seeding, seed): f"{name} start {seed + 1}: ends at {_signed(lesson.finals[seeding][seed])}"
        for seeding, name in figures.SEEDING_NAMES.items()
        for seed in lesson.ranked(seeding)
    }
    ranked, picked = lesson.ranked("random"), st.session_state.get(_PICKED)
    start: tuple[Seeding, int] = picked if picked in names else ("random", ranked[len(ranked) // 2])
    box = widgets.bound("learn-listed", start, lambda new: st.session_state.update({_PICKED: new}))
    st.selectbox("Replay", **widgets.named(names), **box)
    return start


def price() -> None:
    experiment, theory = _lay_out(
        "A capacity is a price",
        "Two vehicles share 400 parcels, one to a stop, and the town has about 280 of them. When "
        "the town's vehicle is full, the E-step charges for joining it, just enough to send the "
        "excess to the village.",
        "Tighten from 300: the price is zero until the vehicle fills. Then allow M-steps. The "
        "Gaussians move to fit their new stops, so $F$ rises and a lower price will do. "
        "The dotted curves show where they began.",
    )
    with experiment:
        left, right = st.columns([3, 2], gap="medium")
        label = "Capacity, tightening"
        capacity = left.select_slider(label, CAPACITIES, 230, **kept("learn-capacity"))
        refits = right.slider("M-steps allowed", 0, 10, 0, **kept("learn-refits"))
        lesson = lessons.price_lesson(capacity, refits)
        _picture(figures.price_figure(lesson), "price")
        left, right = st.columns(2)
        with left:
            _picture(figures.price_curve_figure(lesson), "price-curve")
        with right:
            _picture(figures.price_gap_figure(lesson), "price-gap")
    with theory:
        st.markdown(
            "The E-step now picks the best $q$ whose loads fit: $\\sum_i w_i\\, q_{ik} \\le Q$, "
            "for demands $w_i$. The answer is the posterior, discounted by a price:"
        )
        st.latex(r"q_{ik} \propto p_{ik}\, e^{-\lambda_k w_i}, \quad \lambda_k \ge 0")
        step = lesson.chosen.step
        _readings(
            ("The town's price $\\lambda$", f"{lesson.chosen.prices[0]:.2f}"),
            ("Log-likelihood", _signed(step.log_likelihood)),
            ("Objective $F$", _signed(step.objective)),
            ("KL gap between them", _signed(lesson.chosen.gap)),
        )
        st.markdown(
            "Since $q$ is no longer the posterior, the gap of lesson 2 stays open. EM still "
            "climbs $F$, and $\\lambda$ is what one more parcel of capacity would add to it."
        )


def driving() -> None:
    experiment, theory = _lay_out(
        "Likely is not short",
        "Six vehicles share a day's 180 parcels in a town with two long streets. Three models "
        "start from the same means, and each territory is driven just as EM left it.",
        "Go from Textbook to Compact to Tours, and play each one below. Then change the day.",
    )
    with experiment:
        left, right = st.columns([3, 2], gap="medium")
        with left:
            model = widgets.segments("Model", STEPS, format_func=str.title, **kept("learn-model"))
        lesson = lessons.driving_lesson(right.slider("Day", 1, DAYS, **kept("learn-day")))
        _picture(figures.driving_figure(lesson, model), "driving")
    with theory:
        formula, words = _THEORY[model]
        st.markdown(words)
        st.latex(formula)
        st.table([_marks(lesson, each) for each in STEPS], border="horizontal")
        st.caption("The beads' width is not fitted, so the tours' likelihood does not compare.")
    plan = lesson.plans[model]
    if plan.territories is not None:
        run = Run(plan.territories.history, vehicles=plan.territories.vehicles, plan=plan)
        with st.container(width=_WIDEST):
            widgets.player("learn-rings", [run], plan.problem, height=420)


def _marks(lesson: lessons.DrivingLesson, model: Contender) -> dict[str, str]:
    likelihood = lesson.log_likelihood(model)
    change = "" if model == "textbook" else f" ({_signed(-100 * lesson.saving(model))}%)"
    return {
        " ": TITLES[model],
        "Log-likelihood": "–" if likelihood is None else _signed(likelihood),
        "Distance": f"**{lesson.plans[model].distance:.1f}**{change}",
    }


def effort() -> None:
    experiment, theory = _lay_out(
        "Near is not cheap",
        "A cliff runs through this town, and the shaded part is on top of it. Four vehicles share "
        "160 parcels. Both runs of EM start from the same means, and each territory is driven "
        "just as EM left it.",
        "Slide to 0, where the two runs agree. Then raise the cliff, and count the vehicles that "
        "climb it.",
    )
    with experiment:
        climb = st.select_slider("A climb costs as much as driving", CLIMBS, 20, **kept("learn-up"))
        lesson = lessons.effort_lesson(climb)
        plans = {"On the map alone": lesson.on_the_map, "On the effort": lesson.on_the_effort}
        for title, plan in plans.items():
            st.markdown(f"**{title}**")
            _picture(figures.effort_figure(lesson, plan is lesson.on_the_map), title)
    with theory:
        st.markdown(
            "EM measures straight lines, so on the map it joins neighbours across the cliff. "
            "Give each stop further coordinates $z$ such that"
        )
        st.latex(r"\lVert x_i - x_j \rVert^2 + \lVert z_i - z_j \rVert^2 \approx c_{ij}^2")
        st.markdown(
            "where $c_{ij}$ is the mean cost of the leg and its way back. **Classical scaling** "
            "finds them, and the same EM then sees the cliff. At the end the territories are "
            "driven, and refitted to their trips."
        )
        marks = {
            " ": list(plans),
            "Climbs": [str(lesson.climbs(plan)) for plan in plans.values()],
            "Distance": [f"{plan.distance:.1f}" for plan in plans.values()],
            "Effort": [f"**{plan.effort:.1f}**" for plan in plans.values()],
        }
        st.table(marks, border="horizontal")
        st.markdown("On the Rules page, this effort is one line:")
        st.code(f"effort distance + {climb} * rise(level)", language=None)


def overfit() -> None:
    experiment, theory = _lay_out(
        "One day's territories overfit",
        "Each day 120 parcels fall at random on the same town. EM draws six territories that share "
        "out the past days' parcels evenly, 20 a day to each. Then 100 new days come.",
        "One past day looks perfect, and does worst. Add days: the borders straighten, and the "
        "past becomes a fair forecast.",
    )
    with experiment:
        days = st.select_slider("Past days", lessons.PAST_DAYS, **kept("learn-past"))
        lesson = lessons.overfit_lesson(days)
        _picture(figures.overfit_figure(lesson), "overfit")
        _picture(figures.overfit_curve_figure(lesson), "overfit-curve")
    with theory:
        st.markdown(
            "By chance alone, a territory's load has a variance $s^2$ from day to day. The fit "
            "moves the borders to cancel the luck of its $n$ days, and that luck does not come "
            "back. So a load misses its share, in the mean square, by"
        )
        st.latex(
            r"\begin{aligned} & s^2 \, (1 - 1/n) && \text{\small on the past days} \\"
            r"& s^2 \, (1 + 1/n) && \text{\small on new days} \end{aligned}"
        )
        loads = {"past": lesson.chosen.past_loads, "new": lesson.chosen.new_loads}
        _readings(*((f"Loads over 25 on {n} days", f"{(loads[n] > 25).mean():.0%}") for n in loads))
        st.markdown(
            "No number of days removes $s^2$ itself. So learnt territories have borders that give "
            "way, and their forecast is measured on days that were held out of the fit."
        )
