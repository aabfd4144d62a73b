// The cards beside a map: bars for a limit, and curves of what EM climbs.
import { ALERT, Surface, element, figure, mix } from "./drawing.js";

const LEAST_ROW = 12.5;
const SLACK = 1.002; // soft loads meet a limit only to the prices' tolerance
const PADDING = 12;

/** One territory's figures on a gauge at a step. NaN stands for none. */
export function reading(gauge, step, territory) {
  const row = (kind) => gauge.figures[(step.place * 4 + kind) * step.weights.length + territory];
  return { load: row(0), price: row(1), upper: row(2), lower: row(3) };
}

/** Each territory's load against the limit of one `gauge`, and the price that holds it there. */
export class GaugePainter {
  constructor(canvas, run) {
    Object.assign(this, { canvas, run });
  }

  /** How far along a bar a value lies. The scale holds for the whole run, so that bars compare across steps. */
  share(value) {
    const [low, high] = this.gauge.range;
    return (value - low) / (1.04 * (high - low) || 1);
  }

  /** Draws the bars, and returns a few words on them for the card's heading. */
  draw(theme, { from, to, share }, focus) {
    const surface = new Surface(this.canvas, theme);
    const bars = this.run.colours.map((colour, territory) => {
      const [before, now] = [from, to].map((step) => reading(this.gauge, step, territory));
      const over = now.load > now.upper + (SLACK - 1) * Math.abs(now.upper);
      const dimmed = focus !== null && focus !== territory;
      return { ...now, load: mix(before.load, now.load, share), colour, territory, over, dimmed };
    });
    if (bars.every((bar) => Number.isNaN(bar.load)) && to.kind !== "start") {
      surface.write("Not in force at this step", 10, 20, theme.muted);
      return "";
    }
    this.inRows = (surface.height - 10) / bars.length >= LEAST_ROW;
    if (this.inRows) this.drawRows(surface, bars);
    else this.drawColumns(surface, bars);
    const over = bars.filter((bar) => bar.over).length;
    if (over) return `${figure(over)} over`;
    if (!bars.some((bar) => Number.isFinite(bar.price))) return "";
    return this.inRows ? "price λ" : `${figure(bars.filter((bar) => bar.price).length)} priced`;
  }

  drawRows(surface, bars) {
    const { width, height, theme } = surface;
    const row = (this.pitch = Math.min((height - 10) / bars.length, 40));
    const [left, right] = [28, width - (this.gauge.enforced ? 102 : 54)];
    const x = (value) => left + (right - left) * this.share(value);
    const thick = Math.min(row * 0.62, 16);
    for (const { colour, territory, load, price, upper, lower, over, dimmed } of bars) {
      const middle = 4 + (territory + 0.5) * row;
      const bar = (start, end, fill) => surface.ink(fill).fillRect(x(start), middle - thick / 2, x(end) - x(start), thick);
      surface.opacity = dimmed ? 0.3 : 1;
      surface.write(territory + 1, left - 7, middle, theme.muted, "right");
      if (Number.isFinite(upper)) bar(0, upper, theme.faint(0.08));
      bar(0, load, colour);
      if (over && load > upper) bar(upper, load, ALERT);
      for (const bound of [upper, lower].filter(Number.isFinite)) {
        surface.path([x(bound), middle - thick / 2 - 2, x(bound), middle + thick / 2 + 2]).stroke(theme.ink, 1.5);
      }
      surface.write(figure(load), right + 42, middle, over ? ALERT : theme.ink, "right");
      if (!Number.isFinite(price)) continue;
      surface.write(figure(price, Math.abs(price) < 1e-3 ? 1 : 2), width - 10, middle, price ? theme.ink : theme.muted, "right");
    }
  }

  /** For many territories: loads stand above a line, and their prices hang below it. */
  drawColumns(surface, bars) {
    const { width, height, theme } = surface;
    const column = (this.pitch = (width - 20) / bars.length);
    const thick = column > 3 ? column - 1 : column;
    const base = this.gauge.enforced ? height * 0.68 : height - 10;
    const y = (value) => base - (base - 18) * this.share(value);
    const dearest = Math.max(...bars.map((bar) => Math.abs(bar.price) || 0));
    for (const { colour, territory, load, price, upper, lower, over, dimmed } of bars) {
      const bar = (top, bottom, fill) => surface.ink(fill).fillRect(10 + territory * column, top, thick, bottom - top);
      surface.opacity = dimmed ? 0.3 : 1;
      bar(y(load), y(0), colour);
      if (over && load > upper) bar(y(load), y(upper), ALERT);
      for (const bound of [upper, lower]) bar(y(bound) - 0.75, y(bound) + 0.75, theme.ink);
      if (price) bar(base + 3, base + 3 + ((height - base - 21) * Math.abs(price)) / dearest, theme.muted);
    }
    surface.opacity = 1;
    const chosen = bars.filter((bar) => !bar.dimmed && Number.isFinite(bar.load));
    if (!chosen.length) return;
    const fullest = chosen.reduce((most, bar) => (bar.load > most.load ? bar : most));
    const name = chosen.length === 1 ? `${this.run.nouns.Territory} ${fullest.territory + 1}:` : "Fullest:";
    const bound = Number.isFinite(fullest.upper) ? ` of ${figure(fullest.upper)}` : "";
    surface.write(`${name} ${figure(fullest.load)}${bound}`, 10, 9, theme.muted);
    const price = chosen.length === 1 ? figure(fullest.price, 2) : `up to ${figure(dearest, 2)}`;
    if (Number.isFinite(fullest.price)) surface.write(`Price λ ${price}`, 10, height - 10, theme.muted);
  }

  /** The territory whose bar is at a pixel, if any. */
  territoryAt(x, y) {
    const territory = Math.floor((this.inRows ? y - 4 : x - 10) / this.pitch);
    return territory >= 0 && territory < this.run.size ? territory : null;
  }
}

/** What EM climbs, over all its steps, drawn in full up to the current one. */
export class CurveCard {
  constructor(run, series) {
    this.run = run;
    // EM does most in its first steps, so the axis gives them most room. Rings tighten evenly.
    this.power = run.rings ? 1 : 2;
    this.series = series.map((each) => ({ ...each, values: run.curves[each.name], readout: element("b", "") }));
    const known = this.series.flatMap(({ values }) => values.filter((value) => value !== null));
    [this.low, this.high] = [Math.min(...known), Math.max(...known)];
    this.canvas = element("canvas", "");
    const keys = this.series.map(({ label, hint, colour, readout }) => {
      const key = element("span", "rm-key");
      Object.assign(key.style, { color: colour, borderTopStyle: colour ? "solid" : "dashed" });
      return Object.assign(element("div", "", key, element("span", "rm-label", label), readout), { title: hint });
    });
    const [heading, plot] = [element("header", "", ...keys), element("div", "", this.canvas)];
    this.card = element("div", "rm-card rm-curves", heading, plot);
  }

  draw(theme, { from, to, share }) {
    const surface = new Surface(this.canvas, theme);
    const { pen, width, height } = surface;
    const { kinds } = this.run;
    const ticked = height > 70;
    const x = (index) => PADDING + (width - 2 * PADDING) * (Math.max(index - 1, 0) / (kinds.length - 2 || 1)) ** (1 / this.power);
    const y = (value) => mix(height - 9 - (ticked ? 12 : 0), 8, (value - this.low) / (this.high - this.low || 1));
    const now = mix(x(from.index), x(to.index), share);
    kinds.forEach((kind, index) => {
      if (!["stage", "split", "undo", "refresh", "ban"].includes(kind)) return;
      const top = this.run.rings && kind === "stage" ? y(this.low) : 4;
      surface.path([x(index), top, x(index), y(this.low) + 4]).stroke(theme.faint(0.16));
    });
    surface.path([now, 4, now, y(this.low) + 4]).stroke(theme.faint(0.35));
    if (ticked) this.drawTicks(surface, x, height - 8);
    for (const { name, values, colour, digits, readout } of this.series) {
      const [before, value] = [from, to].map((step) => values[step.index] ?? NaN);
      const here = [now, y(mix(before, value, share))];
      const upTo = (right) => values.flatMap((each, index) => {
        if (each === null || x(index) > right) return [];
        const anew = name === "objective" && kinds[index] === "stage"; // each stage has an F of its own
        return [...(anew ? [NaN, NaN] : []), x(index), y(each)];
      });
      const [ink, thickness] = colour ? [colour, 2.2] : [theme.ink, 1.3];
      pen.setLineDash(colour ? [] : [4, 3]);
      surface.path(upTo(Infinity)).stroke(ink, thickness, 0.22);
      surface.path([...upTo(now + 0.01), ...here]).stroke(ink, thickness);
      surface.oval(...here, colour ? 3.8 : 2.5).fill(ink);
      readout.textContent = figure(value, digits);
    }
  }

  drawTicks(surface, x, y) {
    const [last, { muted, font }] = [this.run.kinds.length - 1, surface.theme];
    surface.pen.font = `10.5px ${font}`;
    surface.write("step 1", PADDING - 2, y, muted);
    if (last > 1) surface.write(last, x(last) + 2, y, muted, "right");
    let taken = PADDING + 18;
    for (const tick of [5, 10, 20, 50, 100, 200, 500, 1000]) {
      if (x(tick) < taken + 24 || x(tick) > x(last) - 32) continue;
      taken = x(tick);
      surface.write(tick, taken, y, muted, "center");
    }
  }

  /** The history's step under a pixel. */
  indexAt(x) {
    const along = Math.max((x - PADDING) / (this.canvas.clientWidth - 2 * PADDING), 0);
    return 1 + along ** this.power * (this.run.kinds.length - 2);
  }
}
