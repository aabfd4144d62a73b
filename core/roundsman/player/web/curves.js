// What EM climbs, over all its steps, drawn in full up to the current one.
import { TURN, element, figure, freshCanvas, mix, segment, write } from "./drawing.js";

const PADDING = 12;

export function curveCards(run) {
  return run.cards.map((series) => new CurveCard(run, series));
}

class CurveCard {
  constructor(run, series) {
    this.run = run;
    // EM does most in its first steps, so the axis gives them most room. Rings tighten evenly.
    this.power = run.rings ? 1 : 2;
    this.series = series.map((each) => ({
      ...each,
      dashes: each.colour ? [] : [4, 3],
      values: run.curves[each.name],
      readout: element("b", ""),
    }));
    const known = this.series.flatMap(({ values }) => values.filter((value) => value !== null));
    [this.low, this.high] = [Math.min(...known), Math.max(...known)];
    this.canvas = element("canvas", "");
    const keys = this.series.map(({ label, hint, colour, dashes, readout }) => {
      const key = element("span", "rm-key");
      Object.assign(key.style, { color: colour, borderTopStyle: dashes.length ? "dashed" : "solid" });
      return Object.assign(element("div", "", key, element("span", "rm-label", label), readout), { title: hint });
    });
    const [heading, plot] = [element("header", "", ...keys), element("div", "", this.canvas)];
    this.card = element("div", "rm-card rm-curves", heading, plot);
  }

  draw(theme, { from, to, share }) {
    const { pen, width, height } = freshCanvas(this.canvas, theme);
    const { steps, kinds } = this.run;
    const ticked = height > 70;
    const x = (index) => PADDING + (width - 2 * PADDING) * (Math.max(index - 1, 0) / (kinds.length - 2 || 1)) ** (1 / this.power);
    const y = (value) => mix(height - 9 - (ticked ? 12 : 0), 8, (value - this.low) / (this.high - this.low || 1));
    const now = mix(x(steps[from].index), x(steps[to].index), share);
    kinds.forEach((kind, index) => {
      if (!["stage", "refresh", "ban"].includes(kind)) return;
      const top = this.run.rings && kind === "stage" ? y(this.low) : 4;
      segment(pen, x(index), top, x(index), y(this.low) + 4, theme.faint(0.16));
    });
    segment(pen, now, 4, now, y(this.low) + 4, theme.faint(0.35));
    if (ticked) this.drawTicks(pen, theme, x, height - 8);
    for (const { name, values, colour, dashes, digits, readout } of this.series) {
      const path = new Path2D();
      values.forEach((value, index) => {
        const anew = name === "objective" && kinds[index] === "stage"; // each stage has an F of its own
        if (value !== null) path[anew ? "moveTo" : "lineTo"](x(index), y(value));
      });
      pen.strokeStyle = pen.fillStyle = colour || theme.ink;
      pen.lineWidth = dashes.length ? 1.3 : 2.2;
      pen.setLineDash(dashes);
      strokeUpTo(pen, path, width, height, 0.22);
      strokeUpTo(pen, path, now, height, 1);
      const [before, value] = [from, to].map((step) => values[steps[step].index] ?? NaN);
      readout.textContent = figure(value, digits);
      pen.beginPath();
      pen.arc(now, y(mix(before, value, share)), dashes.length ? 2.5 : 3.8, 0, TURN);
      pen.fill();
    }
  }

  drawTicks(pen, theme, x, y) {
    const last = this.run.kinds.length - 1;
    pen.font = `10.5px ${theme.font}`;
    write(pen, "step 1", PADDING - 2, y, theme.muted);
    write(pen, last, x(last) + 2, y, theme.muted, "right");
    let taken = PADDING + 18;
    for (const tick of [5, 10, 20, 50, 100, 200, 500, 1000]) {
      if (x(tick) < taken + 24 || x(tick) > x(last) - 32) continue;
      taken = x(tick);
      write(pen, tick, taken, y, theme.muted, "center");
    }
  }

  /** The history's step under a pixel. */
  indexAt(x) {
    const along = Math.max((x - PADDING) / (this.canvas.clientWidth - 2 * PADDING), 0);
    return 1 + along ** this.power * (this.run.kinds.length - 2);
  }
}

function strokeUpTo(pen, path, right, height, alpha) {
  pen.save();
  pen.beginPath();
  pen.rect(0, 0, right, height);
  pen.clip();
  pen.globalAlpha = alpha;
  pen.stroke(path);
  pen.restore();
}
