// Each territory's load against its limit, and the price that holds it there.
import { ALERT, figure, freshCanvas, mix, segment, write } from "./drawing.js";
import { LOAD, LOWER, PRICE, UPPER } from "./payload.js";

const LEAST_ROW = 12.5;
const SLACK = 1.002; // soft loads meet a limit only to the prices' tolerance

export class GaugePainter {
  constructor(canvas, run) {
    Object.assign(this, { canvas, run });
  }

  /** Show another limit. Its scales hold for the whole run, so that bars compare across steps. */
  choose(index) {
    this.gauge = this.run.gauges[index];
    const extremes = (kinds) => {
      let [low, high] = [0, 0];
      for (let step = 0; step < this.run.steps.length; step++) {
        for (const kind of kinds) {
          for (const value of this.run.figures(this.gauge, step, kind)) {
            if (Number.isFinite(value)) [low, high] = [Math.min(low, value), Math.max(high, value)];
          }
        }
      }
      return [low, high];
    };
    const [low, high] = extremes([LOAD, UPPER, LOWER]);
    this.share = (value) => (value - low) / (1.04 * (high - low) || 1);
  }

  /** Draws the bars, and returns a few words on them for the card's heading. */
  draw(theme, { from, to, share }, focus) {
    const surface = freshCanvas(this.canvas, theme);
    const at = (step, kind) => this.run.figures(this.gauge, step, kind);
    const [before, loads, prices] = [at(from, LOAD), at(to, LOAD), at(to, PRICE)];
    const [uppers, lowers] = [at(to, UPPER), at(to, LOWER)];
    const bars = this.run.colours.map((colour, territory) => ({
      colour,
      territory,
      load: mix(before[territory], loads[territory], share),
      price: prices[territory],
      upper: uppers[territory],
      lower: lowers[territory],
      over: loads[territory] > uppers[territory] + (SLACK - 1) * Math.abs(uppers[territory]),
      dimmed: focus !== null && focus !== territory,
    }));
    if (loads.every(Number.isNaN) && this.run.steps[to].kind !== "start") {
      write(surface.pen, "Not in force at this step", 10, 20, theme.muted);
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

  drawRows({ pen, width, height, theme }, bars) {
    const row = (this.pitch = Math.min((height - 10) / bars.length, 40));
    const [left, right] = [28, width - (this.gauge.enforced ? 102 : 54)];
    const x = (value) => left + (right - left) * this.share(value);
    const thick = Math.min(row * 0.62, 16);
    for (const { colour, territory, load, price, upper, lower, over, dimmed } of bars) {
      const middle = 4 + (territory + 0.5) * row;
      const bar = (start, end, fill) => {
        pen.fillStyle = fill;
        pen.fillRect(x(start), middle - thick / 2, x(end) - x(start), thick);
      };
      pen.globalAlpha = dimmed ? 0.3 : 1;
      write(pen, territory + 1, left - 7, middle, theme.muted, "right");
      if (Number.isFinite(upper)) bar(0, upper, theme.faint(0.08));
      bar(0, load, colour);
      if (over && load > upper) bar(upper, load, ALERT);
      for (const bound of [upper, lower].filter(Number.isFinite)) {
        segment(pen, x(bound), middle - thick / 2 - 2, x(bound), middle + thick / 2 + 2, theme.ink, 1.5);
      }
      write(pen, figure(load), right + 42, middle, over ? ALERT : theme.ink, "right");
      if (!Number.isFinite(price)) continue;
      write(pen, figure(price, Math.abs(price) < 1e-3 ? 1 : 2), width - 10, middle, price ? theme.ink : theme.muted, "right");
    }
  }

  /** For many territories: loads stand above a line, and their prices hang below it. */
  drawColumns({ pen, width, height, theme }, bars) {
    const column = (this.pitch = (width - 20) / bars.length);
    const thick = column > 3 ? column - 1 : column;
    const base = this.gauge.enforced ? height * 0.68 : height - 10;
    const y = (value) => base - (base - 18) * this.share(value);
    const dearest = Math.max(...bars.map((bar) => Math.abs(bar.price) || 0));
    for (const { colour, territory, load, price, upper, lower, over, dimmed } of bars) {
      const bar = (top, bottom, fill) => {
        pen.fillStyle = fill;
        pen.fillRect(10 + territory * column, top, thick, bottom - top);
      };
      pen.globalAlpha = dimmed ? 0.3 : 1;
      bar(y(load), y(0), colour);
      if (over && load > upper) bar(y(load), y(upper), ALERT);
      for (const bound of [upper, lower]) bar(y(bound) - 0.75, y(bound) + 0.75, theme.ink);
      if (price) bar(base + 3, base + 3 + ((height - base - 21) * Math.abs(price)) / dearest, theme.muted);
    }
    pen.globalAlpha = 1;
    const chosen = bars.filter((bar) => !bar.dimmed && Number.isFinite(bar.load));
    if (!chosen.length) return;
    const fullest = chosen.reduce((most, bar) => (bar.load > most.load ? bar : most));
    const name = chosen.length === 1 ? `Territory ${fullest.territory + 1}:` : "Fullest:";
    const bound = Number.isFinite(fullest.upper) ? ` of ${figure(fullest.upper)}` : "";
    write(pen, `${name} ${figure(fullest.load)}${bound}`, 10, 9, theme.muted);
    const price = chosen.length === 1 ? figure(fullest.price, 2) : `up to ${figure(dearest, 2)}`;
    if (Number.isFinite(fullest.price)) write(pen, `Price λ ${price}`, 10, height - 10, theme.muted);
  }

  /** The territory whose bar is at a pixel, if any. */
  territoryAt(x, y) {
    const territory = Math.floor((this.inRows ? y - 4 : x - 10) / this.pitch);
    return territory >= 0 && territory < this.run.size ? territory : null;
  }
}
