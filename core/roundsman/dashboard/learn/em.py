"""The lessons on how EM works."""

import streamlit as st

from roundsman.dashboard.learn.layout import (
    give_keys_to,
    kept,
    lay_out,
    picture,
    readings,
    signed,
    suggest,
)
from roundsman.lessons.bound import BoundLesson, bound_lesson
from roundsman.lessons.limit import SIGMAS, limit_lesson
from roundsman.lessons.memberships import membership_lesson
from roundsman.plots import lessons_em as figures
from roundsman.plots.draw import LETTERS


def memberships() -> None:
    experiment, theory = lay_out(
        "A stop can belong to several territories at once",
        "Suppose that each stop was made in two moves: pick a territory *k* with probability "
        "$\\varphi_k$, then draw a place from its Gaussian, which has a mean "
        "$\\mu_k$ and a covariance $\\Sigma_k$. We see the place. Which territory was "
        "picked is the **hidden variable**.",
    )
    with experiment:
        slider, switch = st.columns([2, 1], gap="medium", vertical_alignment="center")
        position = slider.slider("Move the ringed stop", 0, 100, 28, format="%d%%", **kept("walk"))
        kind = switch.segmented_control(
            "Memberships", ["Soft", "Hard"], default="Soft", required=True, **kept("hardness")
        )
        lesson = membership_lesson(position)
        picture(figures.membership_figure(lesson, hard=kind == "Hard"), "memberships")
        picture(figures.membership_walk_figure(lesson, hard=kind == "Hard"), "membership-walk")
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
        suggest(
            "Walk the stop across a border: its soft memberships change little by little. Switch "
            "to Hard, and one step flips it whole."
        )


def bound() -> None:
    experiment, theory = lay_out(
        "The log-likelihood cannot fall",
        "The log-likelihood, $\\log L$, says how probable the model finds the stops. Here they lie "
        "along one road and only territory A's mean $\\mu$ is free, so it is one curve. No formula "
        "gives its peak. EM climbs a simpler curve that always lies under it.",
    )
    with experiment:
        left, right = st.columns(2, gap="medium")
        half_steps = left.slider("Half-steps taken", 1, 14, 2, **kept("half-steps"))
        start = right.slider("Starting μ", -3.0, 6.0, 3.2, 0.1, "%.1f", **kept("start"))
        give_keys_to("half-steps")
        lesson = bound_lesson(start, half_steps)
        picture(figures.bound_figure(lesson), "bound")
        picture(figures.bound_road_figure(lesson), "road")
    with theory:
        st.markdown(
            "Write $p_{ik}$ for weight × density. For any memberships $q$, Jensen's inequality "
            "gives a lower bound:"
        )
        st.latex(r"F = \sum_{i,k} q_{ik} \log \frac{p_{ik}}{q_{ik}}")
        st.latex(r"\log L = F + \underbrace{\mathrm{KL}(q \,\|\, \text{posterior})}_{\ge\, 0}")
        split = lesson.steps[-1].split
        readings(
            {
                "Bound $F$": signed(split.bound, 2),
                "\\+ KL gap": signed(split.gap, 2),
                "= log-likelihood": signed(split.log_likelihood, 2),
            }
        )
        st.markdown(_narrate(lesson))
        suggest(
            "Move the first slider a step at a time, as the arrow keys do: touch, climb, touch, "
            "climb. The steps shrink as μ nears the peak, from any start."
        )


def _narrate(lesson: BoundLesson) -> str:
    now = lesson.steps[-1]
    if now.kind == "E":
        return (
            "**E-step.** μ stays, and $q$ becomes the posterior. The gap closes, so the bound "
            "rises to touch the log-likelihood."
        )
    before = lesson.steps[-2].split
    return (
        f"**M-step.** $q$ stays, and μ moves to the top of the bound, {signed(now.mean, 2)}. The "
        f"bound gains {now.split.bound - before.bound:.2f}. The log-likelihood touched it and "
        "cannot be under it, so it gains at least as much: "
        f"{now.split.log_likelihood - before.log_likelihood:z.2f}."
    )


def limit() -> None:
    experiment, theory = lay_out(
        "K-means is EM with the doubt squeezed out",
        "Give every territory the same weight and the same round Gaussian, of standard deviation "
        "$\\sigma$, and let EM move only the means. Then shrink $\\sigma$.",
    )
    with experiment:
        sigma = st.select_slider("σ, shrinking to the right", SIGMAS, 1.6, **kept("sigma"))
        lesson = limit_lesson(sigma)
        picture(figures.limit_figure(lesson), "limit")
        picture(figures.limit_curve_figure(lesson), "limit-curve")
    with theory:
        st.markdown("Weights and normalisers cancel, which leaves a softmax of distances:")
        st.latex(r"q_{ik} \propto \exp\left(-\frac{\lVert x_i - \mu_k \rVert^2}{2\sigma^2}\right)")
        st.markdown(
            "As $\\sigma \\to 0$ the nearest mean takes all. The E-step becomes *join the nearest "
            "mean*, and the M-step *average your own stops*. That is K-means."
        )
        readings(
            {
                "Average top membership": f"{lesson.chosen.certainty:.1%}",
                "Largest gap to a K-means mean": f"{lesson.chosen.distance:.3f}",
            }
        )
        suggest(
            "Slide right: the mixed colours vanish and the means land on the crosses. Slide left: "
            "every stop pulls on every mean, until all three merge."
        )
