// One run's map: land, ellipses or rings, stops, means and depots, part of the way between two steps.
import { Backdrop } from "./backdrop.js";
import { ALERT, TURN, clamp, figure, freshCanvas, mix, segment, trace, write } from "./drawing.js";
import { blendedColours, dotRadius, drawDots, markDots } from "./dots.js";
import { RingPainter } from "./rings.js";

const MOST_NUMBERED = 25;
const MOST_SHADED = 60;
const MOST_WITH_TWO_ELLIPSES = 300;
const MOST_NAMED_DEPOTS = 12;

export class MapPainter {
  constructor(canvas, run, view) {
    Object.assign(this, { canvas, run, view, scene: view.scene });
    this.pixels = new Float32Array(run.stopCount * 2);
    this.colours = new Map();
    this.backdrop = new Backdrop(view.scene);
    this.rings = run.rings && new RingPainter(run);
    this.gaussians = [];
    this.focus = null; // the territory under the pointer
    this.hovered = null; // the stop under the pointer
    this.dragged = null; // a mean on its way: { territory, x, y }
  }

  /** `moment` has the steps `from` and `to`, and the `share` of the glide that is done. */
  draw(theme, moment, marked) {
    const surface = freshCanvas(this.canvas, theme);
    const { from, to, share } = moment;
    this.lens = this.view.lens(surface.width, surface.height);
    this.gaussians = this.glidingGaussians(moment);
    this.placeStops();
    const { onMap, firstPair, zoom } = this.view;
    const rings = firstPair && this.rings;
    const radius = dotRadius(this.run.stopCount, surface.width, surface.height, zoom) * (rings ? 0.8 : 1);
    const routed = this.run.steps[to].kind === "route" && this.run.trips.length && onMap;
    if (onMap) this.backdrop.draw(surface, this.lens);
    if (rings && !(routed && share === 1)) rings.draw(surface, this.lens, moment, this.focus, routed ? 1 - share : 1);
    if (routed) this.drawTrips(surface, share);
    else if (!this.rings) this.drawEllipses(surface);
    drawDots(surface, this.pixels, radius, this.coloursAt(from), this.coloursAt(to), share);
    markDots(surface, this.pixels, radius, marked, share);
    this.drawLeftOut(surface, radius, to);
    if (this.hovered !== null) markDots(surface, this.pixels, radius + 2, [this.hovered], 1.25);
    if (!routed && !this.rings) this.drawTrails(surface, Math.min(from, to));
    this.drawMeans(surface, moment.bloom);
    if (onMap) for (const depot of this.scene.depots) this.drawDepot(surface, depot);
    if (onMap) this.drawScale(surface);
    else this.drawAxisNames(surface);
  }

  glidingGaussians({ from, to, share }) {
    const { run, view } = this;
    return run.colours.map((colour, territory) => {
      const [start, end] = [from, to].map((step) => run.marginal(step, territory, view.axes));
      // A mix of two covariances is a covariance, so the ellipse turns the short way by itself.
      for (const part in end) end[part] = mix(start[part], end[part], share);
      const held = this.dragged?.territory === territory ? this.dragged : { territory };
      return { ...end, colour, empty: run.isEmpty(to, territory), ...held };
    });
  }

  placeStops() {
    const { points, features } = this.scene;
    const [across, up] = this.view.axes;
    for (let stop = 0; stop < this.run.stopCount; stop++) {
      this.pixels[stop * 2] = this.lens.x(points[stop * features.length + across]);
      this.pixels[stop * 2 + 1] = this.lens.y(points[stop * features.length + up]);
    }
  }

  coloursAt(step) {
    const { frame } = this.run.steps[step];
    if (!this.colours.has(frame)) {
      if (this.colours.size > 3) this.colours.delete(this.colours.keys().next().value);
      this.colours.set(frame, blendedColours(this.run, step));
    }
    return this.colours.get(frame);
  }

  drawTrips({ pen, theme }, share) {
    for (const { territory, inner, outer } of this.run.trips) {
      const dimmed = this.focus !== null && this.focus !== territory;
      pen.strokeStyle = this.run.colours[territory] ?? theme.muted;
      pen.lineWidth = this.run.size > MOST_NUMBERED ? 0.9 : 1.4;
      for (const [path, alpha] of [[outer, 0.3], [inner, 0.9]]) {
        pen.globalAlpha = share * alpha * (dimmed ? 0.2 : 1);
        trace(pen, this.lens, path);
        pen.stroke();
      }
    }
    pen.globalAlpha = 1;
  }

  drawEllipses({ pen, width }) {
    const { size } = this.run;
    const weight = clamp(5 / Math.sqrt(size / this.view.zoom), 0.45, 1);
    for (const { x, y, xx, xy, yy, colour, empty, territory } of this.gaussians) {
      if (empty) continue;
      const focused = this.focus === territory;
      const strength = focused ? 1 : this.focus === null ? weight : 0.25;
      const spread = Math.hypot((xx - yy) / 2, xy);
      const [long, short] = [spread, -spread].map(
        (part) => Math.sqrt(Math.max((xx + yy) / 2 + part, 0)) * this.lens.scale,
      );
      const angle = -Math.atan2(2 * xy, xx - yy) / 2; // the screen's y points down
      const crowded = size / this.view.zoom > MOST_WITH_TWO_ELLIPSES;
      pen.strokeStyle = pen.fillStyle = colour;
      for (const sigmas of crowded && !focused ? [1] : [2, 1]) {
        pen.beginPath();
        pen.ellipse(this.lens.x(x), this.lens.y(y), long * sigmas, short * sigmas, angle, 0, TURN);
        pen.globalAlpha = focused ? 0.16 : (0.07 * strength) / Math.max(1, Math.sqrt(size / 10));
        if (size <= MOST_SHADED || focused) pen.fill();
        const dashed = sigmas === 2 && long < 4 * width && size <= MOST_WITH_TWO_ELLIPSES;
        pen.setLineDash(dashed ? [5, 4] : []);
        pen.globalAlpha = strength * (sigmas === 2 ? 0.7 : 1);
        pen.lineWidth = sigmas === 2 || strength < 0.7 ? 1 : 1.7;
        pen.stroke();
      }
    }
    pen.setLineDash([]);
    pen.globalAlpha = 1;
  }

  drawLeftOut({ pen, theme }, radius, step) {
    const arm = radius + 0.5;
    for (const stop of Object.keys(this.run.unserved(step))) {
      const [x, y] = this.pixels.subarray(stop * 2, stop * 2 + 2);
      pen.fillStyle = theme.paper;
      pen.beginPath();
      pen.arc(x, y, radius + 1, 0, TURN);
      pen.fill();
      for (const tilt of [arm, -arm]) segment(pen, x - arm, y - tilt, x + arm, y + tilt, ALERT, 1.8);
    }
  }

  /** The way that each mean has come. */
  drawTrails({ pen, theme }, until) {
    if (this.run.size > MOST_NUMBERED) return;
    pen.strokeStyle = theme.faint(0.5);
    pen.lineWidth = 1.2;
    for (const { x, y, territory, empty } of this.gaussians) {
      if (empty) continue;
      const path = [];
      for (let step = 0; step <= until; step++) {
        const passed = this.run.marginal(step, territory, this.view.axes);
        path.push(passed.x, passed.y);
      }
      trace(pen, this.lens, [...path, x, y]);
      pen.stroke();
    }
  }

  get meanRadius() {
    if (this.run.size <= 15) return 9.5;
    if (this.run.size / this.view.zoom ** 2 <= MOST_NUMBERED && this.run.size < 1000) return 8;
    return this.run.size / this.view.zoom > MOST_WITH_TWO_ELLIPSES ? 0 : 2.5;
  }

  /** A locked mean is square, and is drawn however many there are. */
  drawMeans({ pen, theme }, bloom) {
    pen.globalAlpha = this.rings ? bloom ** 4 : 1;
    for (const { x, y, colour, territory, empty } of this.gaussians) {
      const locked = this.run.held.includes(territory);
      const radius = this.focus === territory ? 11 : locked ? 9.5 : this.meanRadius;
      if ((empty && !locked) || !radius) continue;
      pen.beginPath();
      pen.roundRect(this.lens.x(x) - radius, this.lens.y(y) - radius, 2 * radius, 2 * radius, locked ? 2 : radius);
      pen.fillStyle = theme.paper;
      pen.fill();
      pen.strokeStyle = colour;
      pen.lineWidth = radius > 9 ? 2.6 : 1.6;
      pen.stroke();
      if (radius < 8) continue;
      pen.font = `700 ${territory < 99 && radius > 9 ? 12 : territory < 99 ? 10 : 8}px ${theme.font}`;
      write(pen, territory + 1, this.lens.x(x), this.lens.y(y) + 0.5, theme.ink, "center");
    }
    pen.globalAlpha = 1;
  }

  drawDepot({ pen, theme, width }, { name, place }) {
    const [x, y] = [this.lens.x(place[0]), this.lens.y(place[1])];
    const label = this.scene.depots.length / this.view.zoom <= MOST_NAMED_DEPOTS ? name : "";
    pen.font = `600 12px ${theme.font}`;
    const side = x + 12 + pen.measureText(label).width > width ? -1 : 1;
    pen.textAlign = side > 0 ? "left" : "right";
    pen.strokeStyle = theme.paper;
    pen.lineWidth = 3.5;
    pen.strokeRect(x - 5, y - 5, 10, 10);
    pen.strokeText(label, x + 9 * side, y);
    write(pen, label, x + 9 * side, y, theme.ink, pen.textAlign);
    pen.fillRect(x - 5, y - 5, 10, 10);
  }

  drawScale({ pen, theme, height }) {
    const most = 110 / this.lens.scale;
    const power = 10 ** Math.floor(Math.log10(most));
    const length = power * ([5, 2].find((multiple) => multiple * power <= most) ?? 1);
    const end = 14 + length * this.lens.scale;
    pen.font = `12px ${theme.font}`;
    segment(pen, 14, height - 16, end, height - 16, theme.muted, 1.5);
    write(pen, `${figure(length)} ${this.scene.unit}`, end + 6, height - 16, theme.muted);
  }

  drawAxisNames({ pen, theme, width, height }) {
    const [across, up] = this.view.axes.map((axis) => this.scene.features[axis]);
    pen.font = `13px ${theme.font}`;
    write(pen, `${across} →`, width / 2, height - 12, theme.muted, "center");
    pen.rotate(-TURN / 4);
    write(pen, `${up} →`, -height / 2, 12, theme.muted, "center");
  }

  /** The stop nearest to a pixel, if one is near. */
  stopAt(x, y, extraReach) {
    let [nearest, least] = [null, (10 + extraReach) ** 2];
    for (let stop = 0; stop < this.run.stopCount; stop++) {
      const gap = (this.pixels[stop * 2] - x) ** 2 + (this.pixels[stop * 2 + 1] - y) ** 2;
      if (gap < least) [nearest, least] = [stop, gap];
    }
    return nearest;
  }

  /** The territory whose mean is drawn at a pixel, if any. */
  meanAt(x, y, extraReach) {
    const covers = (mean) => {
      const locked = this.run.held.includes(mean.territory);
      const radius = locked ? 9.5 : mean.empty ? 0 : this.meanRadius;
      // Many small means, each with a finger's reach, would leave nowhere to scroll from.
      const reach = radius && radius + 2 + (radius >= 8 ? extraReach : 0);
      return Math.hypot(this.lens.x(mean.x) - x, this.lens.y(mean.y) - y) < reach;
    };
    return this.gaussians.findLast(covers)?.territory ?? null;
  }
}
