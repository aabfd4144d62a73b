// One run's map: land, ellipses or rings, stops, means and depots, part of the way between two steps.
import { ALERT, Surface, TURN, clamp, figure, mix } from "./drawing.js";

const MARGIN = 26;
const ANTIPODE_KM = 20000; // the rim of the flat map
const MOST_NUMBERED = 25;
const MOST_SHADED = 60;
const MOST_WITH_TWO_ELLIPSES = 300;
const MOST_NAMED_DEPOTS = 12;
const MOST_CIRCLED = 4000;
const LEAST_BEAD_GAP = 7; // pixels; closer beads would only thicken the line
const MOST_UNEQUAL_SPANS = 3; // a table's axes share one scale up to this ratio
const TICK_GAP = 130; // pixels, at most
const UNASSIGNED = [140, 150, 165];

/** Which two features are shown, and which part of their plane. Linked maps share one view. */
export class View {
  constructor(scene) {
    this.scene = scene;
    this.show([0, 1]);
  }

  show(axes) {
    this.axes = axes;
    this.firstPair = axes[0] === 0 && axes[1] === 1;
    this.onMap = this.scene.isMap && this.firstPair; // then the depot and the land belong on it
    this.bounds = this.onMap ? this.scene.bounds : axes.map((axis) => this.scene.ranges[axis]);
    if (this.scene.bells) this.bounds[1] = [-this.scene.origin[1], 1.2 * this.bounds[1][1] + 0.2 * this.scene.origin[1]];
    this.fit();
  }

  fit() {
    this.centre = this.bounds.map(([low, high]) => (low + high) / 2);
    this.zoom = 1;
  }

  /** From the plane to the pixels of a canvas of this size. */
  lens(width, height) {
    const [scale, scaleUp] = this.fittingScales(width, height).map((each) => each * this.zoom);
    const left = width / 2 - this.centre[0] * scale;
    const top = height / 2 + this.centre[1] * scaleUp;
    return {
      scale,
      scaleUp,
      zoom: this.zoom,
      x: (x) => left + x * scale,
      y: (y) => top - y * scaleUp,
      back: (x, y) => [(x - left) / scale, (top - y) / scaleUp],
    };
  }

  /** Pixels per unit, across and up. They are equal, unless a table's two columns are of unlike size. */
  fittingScales(width, height) {
    const { isTable, bells } = this.scene;
    const [across, up] = this.bounds.map(([low, high]) => high - low);
    const margin = isTable ? 2 * MARGIN : MARGIN; // with room for the ticks
    const own = [(width - 2 * margin) / across, (height - 2 * margin) / up];
    const unlike = bells || (isTable && Math.max(across / up, up / across) > MOST_UNEQUAL_SPANS);
    return own.map((each) => (unlike ? each : Math.min(...own))).map((each) => (each > 0 && each < Infinity ? each : 100));
  }

  /** The nearest point that "Show all stops" shows, and that is on the Earth if the stops are. */
  confine(point, width, height) {
    const { origin, unit } = this.scene;
    const shown = [width, height].map((pixels, side) => {
      const [low, high] = this.bounds[side];
      const reach = (pixels - MARGIN / 2) / 2 / this.fittingScales(width, height)[side];
      return origin[side] + clamp(point[side], (low + high) / 2 - reach, (low + high) / 2 + reach);
    });
    const shrink = unit === "km" ? Math.min(ANTIPODE_KM / Math.hypot(...shown), 1) : 1;
    return shown.map((value, side) => value * shrink - origin[side]);
  }

  /** Zoom, keeping the point `fixed` of the plane where it is on the screen. */
  magnify(factor, fixed = this.centre) {
    const zoom = clamp(this.zoom * factor, 0.25, 1e5);
    const shrink = this.zoom / zoom;
    this.centre = this.centre.map((value, side) => fixed[side] + (value - fixed[side]) * shrink);
    this.zoom = zoom;
  }

  pan(across, up) {
    this.centre = [this.centre[0] - across, this.centre[1] - up];
  }
}

/** A territory's Gaussian over two features: the marginal, which just drops the others. */
export function marginal({ weights, means, covariances }, territory, [across, up]) {
  const features = means.length / weights.length;
  const at = territory * features;
  const entry = (row, column) => covariances[(at + row) * features + column];
  const spread = { xx: entry(across, across), xy: entry(across, up), yy: entry(up, up) };
  return { x: means[at + across], y: means[at + up], weight: weights[territory], ...spread };
}

/** Why each stop that is in no territory at a step is not. */
export function unserved(run, step) {
  return step.kind === "route" ? run.leftOut : run.setAside;
}

export class MapPainter {
  constructor(canvas, run, view) {
    Object.assign(this, { canvas, run, view, scene: view.scene, stopCount: view.scene.ids.length });
    this.pixels = new Float32Array(this.stopCount * 2);
    this.ringPixels = new Float32Array(run.rings?.paths[0].length);
    this.backdrop = new OffscreenCanvas(1, 1);
    this.gaussians = [];
    this.focus = null; // the territory under the pointer
    this.hovered = null; // the stop under the pointer
    this.dragged = null; // a mean on its way: { territory, x, y }
  }

  /** `moment` has the steps `from` and `to`, and the `share` of the glide that is done. */
  draw(theme, moment, marked) {
    const surface = new Surface(this.canvas, theme);
    const { from, to, share } = moment;
    this.lens = this.view.lens(surface.width, surface.height);
    this.gaussians = this.glidingGaussians(moment);
    this.placeStops();
    const { onMap, firstPair, zoom } = this.view;
    const rings = firstPair && this.run.rings;
    const room = Math.sqrt((surface.width * surface.height * zoom) / this.stopCount);
    const radius = clamp(0.125 * room, 1.1, 5) * (rings ? 0.8 : 1);
    const routed = to.kind === "route" && this.run.trips.length && onMap;
    if (onMap) this.drawBackdrop(surface);
    if (this.scene.isTable) this.drawTicks(surface);
    if (rings && !(routed && share === 1)) this.drawRings(surface, moment, routed ? 1 - share : 1);
    if (routed) this.drawTrips(surface, share);
    else if (this.scene.bells) this.drawBells(surface);
    else if (!this.run.rings) this.drawEllipses(surface);
    this.drawStops(surface, radius, moment);
    this.markStops(surface, radius, marked, share);
    this.drawLeftOut(surface, radius, to);
    if (this.hovered !== null) this.markStops(surface, radius + 2, [this.hovered], 1.25);
    if (!routed && !this.run.rings) this.drawTrails(surface, Math.min(from.place, to.place));
    this.drawMeans(surface, moment.bloom);
    if (onMap) for (const depot of this.scene.depots) this.drawDepot(surface, depot);
    if (onMap) this.drawScale(surface);
    else this.drawAxisNames(surface);
  }

  glidingGaussians({ from, to, share }) {
    return this.run.colours.map((colour, territory) => {
      const [start, end] = [from, to].map((step) => marginal(step, territory, this.view.axes));
      // A mix of two covariances is a covariance, so the ellipse turns the short way by itself.
      for (const part in end) end[part] = mix(start[part], end[part], share);
      const held = this.dragged?.territory === territory ? this.dragged : { territory };
      return { ...end, colour, empty: to.empty[territory], locked: this.run.held.includes(territory), ...held };
    });
  }

  placeStops() {
    const { points, features } = this.scene;
    const [across, up] = this.view.axes;
    for (let stop = 0; stop < this.stopCount; stop++) {
      this.pixels[stop * 2] = this.lens.x(points[stop * features.length + across]);
      this.pixels[stop * 2 + 1] = this.lens.y(points[stop * features.length + up]);
    }
  }

  /** Every ring point's pixels. As `bloom` runs from 0 to 1, the rings grow out of their depots one after another. */
  placeRings({ from, to, share, bloom }) {
    const { run, ringPixels: pixels } = this;
    const { points, paths } = run.rings;
    const [before, after] = [paths[from.place], paths[to.place]];
    for (let territory = 0; territory < run.size; territory++) {
      const own = clamp(1.5 * bloom - (0.5 * territory) / run.size, 0, 1);
      const grown = 1 - (1 - own) ** 3;
      for (const [side, project] of [this.lens.x, this.lens.y].entries()) {
        const first = territory * points * 2 + side;
        for (let at = first; at < first + points * 2; at += 2) {
          const pixel = project(mix(before[at], after[at], share));
          pixels[at] = at === first ? pixel : mix(pixels[first], pixel, grown);
        }
      }
    }
  }

  /** The land and the streets. They are painted once for each view, and copied on every frame. */
  drawBackdrop({ pen, theme, width, height, density }) {
    const { backdrop, lens } = this;
    const { land, streets } = this.scene;
    if (!land.length && !streets.length) return;
    const wanted = [width, height, density, lens.scale, lens.x(0), lens.y(0), theme.ink].join();
    if (wanted !== this.painted) {
      const own = new Surface(backdrop, theme, width, height);
      own.pen.lineJoin = "miter";
      own.path(land, lens).fill(theme.faint(0.08)).stroke(theme.faint(0.13), 0.7);
      own.path(streets, lens).stroke(theme.faint(0.17), clamp(0.9 * Math.sqrt(lens.zoom), 0.5, 3));
      this.painted = wanted;
    }
    pen.drawImage(backdrop, 0, 0, backdrop.width / density, backdrop.height / density);
  }

  /** They are written into an image, which for the most stops is five times as quick as filling paths. */
  drawStops({ pen, density, width, height }, radius, { from, to, share }) {
    const { run, pixels } = this;
    const { width: across, height: down } = pen.canvas;
    if (this.dots?.image.width !== across || this.dots.image.height !== down) {
      this.dots = { image: new ImageData(across, down), canvas: new OffscreenCanvas(across, down) };
    }
    const image = { words: new Uint32Array(this.dots.image.data.buffer).fill(0), across, down };
    for (let stop = 0; stop < this.stopCount; stop++) {
      const before = blendedColour(run, from, stop), after = blendedColour(run, to, stop);
      let colour = 0;
      for (let channel = 0; channel < 3; channel++) colour |= mix(before[channel], after[channel], share) << (8 * channel);
      stampDisc(image, pixels[stop * 2] * density, pixels[stop * 2 + 1] * density, radius * density, colour);
    }
    this.dots.canvas.getContext("2d").putImageData(this.dots.image, 0, 0);
    pen.globalAlpha = 1;
    pen.drawImage(this.dots.canvas, 0, 0, width, height);
  }

  /** Mark some stops: with circles, or among very many stops by inking them. */
  markStops(surface, radius, stops, strength) {
    const crowded = this.stopCount > MOST_CIRCLED && radius < 2.5;
    const room = clamp(Math.sqrt((30 * radius ** 2) / stops.length), 0.4, 1); // many marks are fainter
    const pen = surface.ink(surface.theme.faint(0.8 * strength * room));
    pen.lineWidth = radius < 2.5 ? 0.8 : 1.1;
    for (const stop of stops) {
      const [x, y] = this.pixels.subarray(stop * 2, stop * 2 + 2);
      if (crowded || stops.length > MOST_CIRCLED) pen.fillRect(x - 0.75, y - 0.75, 1.5, 1.5);
      else surface.oval(x, y, radius * 1.35 + 0.8).pen.stroke();
    }
  }

  /** The mixture of tours: each territory as a ring of beads through its depot. */
  drawRings(surface, moment, opacity) {
    const { lens, focus } = this;
    const { from, to, share, bloom } = moment;
    const { points, sigmas } = this.run.rings;
    this.placeRings(moment);
    const halo = Math.min(mix(sigmas[from.place], sigmas[to.place], share) * lens.scale, 30) * bloom;
    const weight = clamp(6 / Math.sqrt(this.run.size / lens.zoom), 0.45, 1);
    surface.pen.lineCap = "round";
    this.run.colours.forEach((colour, territory) => {
      if (to.empty[territory]) return;
      const ring = this.ringPixels.subarray(territory * points * 2, (territory + 1) * points * 2);
      const focused = focus === territory;
      const strength = opacity * (focus === null || focused ? 1 : 0.18);
      const beads = ring.subarray(2, -2);
      const stroke = (path, width, alpha) => surface.path(path).stroke(colour, width, strength * alpha);
      if (halo > 1.5 && (weight > 0.45 || focused)) stroke(beads, 2 * halo, 0.16 * weight);
      for (const leg of [ring.subarray(0, 4), ring.subarray(-4)]) {
        stroke(leg, focused ? 2 : 1.3 * weight, focused ? 0.9 : 0.6 * weight ** 2);
      }
      stroke(beads, focused ? 2.8 : 2 * weight, 0.95);
      if (weight === 1 || focused) drawBeads(surface.pen, beads);
    });
  }

  drawTrips(surface, share) {
    const width = this.run.size > MOST_NUMBERED ? 0.9 : 1.4;
    for (const { territory, inner, outer } of this.run.trips) {
      const colour = this.run.colours[territory] ?? surface.theme.muted;
      const strength = share * (this.focus === null || this.focus === territory ? 1 : 0.2);
      surface.path(outer, this.lens).stroke(colour, width, 0.3 * strength);
      surface.path(inner, this.lens).stroke(colour, width, 0.9 * strength);
    }
  }

  drawEllipses(surface) {
    const { size } = this.run;
    const weight = clamp(5 / Math.sqrt(size / this.view.zoom), 0.45, 1);
    const { scale, scaleUp } = this.lens;
    for (const { x, y, colour, empty, territory, ...own } of this.gaussians) {
      if (empty) continue;
      const [xx, xy, yy] = [own.xx * scale ** 2, own.xy * scale * scaleUp, own.yy * scaleUp ** 2]; // in pixels
      const focused = this.focus === territory;
      const strength = focused ? 1 : this.focus === null ? weight : 0.25;
      const spread = Math.hypot((xx - yy) / 2, xy);
      const [long, short] = [spread, -spread].map((part) => Math.sqrt(Math.max((xx + yy) / 2 + part, 0)));
      const angle = -Math.atan2(2 * xy, xx - yy) / 2; // the screen's y points down
      const crowded = size / this.view.zoom > MOST_WITH_TWO_ELLIPSES;
      const shade = focused ? 0.16 : (0.07 * strength) / Math.max(1, Math.sqrt(size / 10));
      for (const sigmas of crowded && !focused ? [1] : [2, 1]) {
        surface.oval(this.lens.x(x), this.lens.y(y), long * sigmas, short * sigmas, angle);
        if (size <= MOST_SHADED || focused) surface.fill(colour, shade);
        const dashed = sigmas === 2 && long < 4 * surface.width && size <= MOST_WITH_TWO_ELLIPSES;
        surface.pen.setLineDash(dashed ? [5, 4] : []); // the inner ellipse comes last, and is solid
        surface.stroke(colour, sigmas === 2 || strength < 0.7 ? 1 : 1.7, strength * (sigmas === 2 ? 0.7 : 1));
      }
    }
  }

  /** Over one feature: each Gaussian's density times its weight, out to 4σ. */
  drawBells(surface) {
    const sigmas = Array.from({ length: 81 }, (_, at) => at / 10 - 4);
    for (const { x, y, xx, weight, colour, territory } of this.gaussians.filter(({ empty }) => !empty)) {
      const peak = weight / Math.sqrt(TURN * xx);
      const bell = sigmas.flatMap((z) => [x + z * Math.sqrt(xx), y + peak * Math.exp(-(z ** 2) / 2)]);
      surface.path(bell, this.lens).fill(colour, this.focus === territory ? 0.2 : 0.08).stroke(colour, 1.7);
    }
  }

  drawLeftOut(surface, radius, step) {
    const arm = radius + 0.5;
    for (const stop of Object.keys(unserved(this.run, step))) {
      const [x, y] = this.pixels.subarray(stop * 2, stop * 2 + 2);
      surface.oval(x, y, radius + 1).fill(surface.theme.paper);
      for (const tilt of [arm, -arm]) surface.path([x - arm, y - tilt, x + arm, y + tilt]).stroke(ALERT, 1.8);
    }
  }

  /** The way that each mean has come. */
  drawTrails(surface, until) {
    if (this.run.size > MOST_NUMBERED) return;
    const passed = this.run.steps.slice(0, until + 1);
    for (const mean of this.gaussians.filter(({ empty }) => !empty)) {
      const trail = [...passed.map((step) => marginal(step, mean.territory, this.view.axes)), mean];
      surface.path(trail.flatMap(({ x, y }) => [x, y]), this.lens).stroke(surface.theme.faint(0.5), 1.2);
    }
  }

  /** 0 for a mean that is not drawn. A locked one is drawn however many there are. */
  meanRadius({ locked, empty }) {
    if (locked) return 9.5;
    if (empty) return 0;
    if (this.run.size <= 15) return 9.5;
    if (this.run.size / this.view.zoom ** 2 <= MOST_NUMBERED && this.run.size < 1000) return 8;
    return this.run.size / this.view.zoom > MOST_WITH_TWO_ELLIPSES ? 0 : 2.5;
  }

  /** A locked mean is square. */
  drawMeans(surface, bloom) {
    const { pen, theme } = surface;
    surface.opacity = this.run.rings ? bloom ** 4 : 1;
    for (const mean of this.gaussians.filter(({ locked, empty }) => locked || !empty)) {
      const [x, y, { territory }] = [this.lens.x(mean.x), this.lens.y(mean.y), mean];
      const radius = this.focus === territory ? 11 : this.meanRadius(mean);
      if (!radius) continue;
      pen.beginPath();
      pen.roundRect(x - radius, y - radius, 2 * radius, 2 * radius, mean.locked ? 2 : radius);
      surface.fill(theme.paper).stroke(mean.colour, radius > 9 ? 2.6 : 1.6);
      if (radius < 8) continue;
      pen.font = `700 ${territory < 99 && radius > 9 ? 12 : territory < 99 ? 10 : 8}px ${theme.font}`;
      surface.write(territory + 1, x, y + 0.5, theme.ink, "center");
    }
    surface.opacity = 1;
  }

  drawDepot(surface, { name, place }) {
    const { pen, theme, width } = surface;
    const [x, y] = [this.lens.x(place[0]), this.lens.y(place[1])];
    const label = this.scene.depots.length / this.view.zoom <= MOST_NAMED_DEPOTS ? name : "";
    pen.font = `600 12px ${theme.font}`;
    const side = x + 12 + pen.measureText(label).width > width ? -1 : 1;
    Object.assign(surface.ink(theme.paper), { textAlign: side > 0 ? "left" : "right", lineWidth: 3.5 });
    pen.strokeRect(x - 5, y - 5, 10, 10);
    pen.strokeText(label, x + 9 * side, y);
    surface.write(label, x + 9 * side, y, theme.ink, pen.textAlign);
    pen.fillRect(x - 5, y - 5, 10, 10);
  }

  drawScale(surface) {
    const { pen, theme, height } = surface;
    const length = roundBelow(110 / this.lens.scale);
    const end = 14 + length * this.lens.scale;
    pen.font = `12px ${theme.font}`;
    surface.path([14, height - 16, end, height - 16]).stroke(theme.muted, 1.5);
    surface.write(`${figure(length)} ${this.scene.unit}`, end + 6, height - 16, theme.muted);
  }

  /** A grid in the columns' own values. It keeps clear of the axes' names. */
  drawTicks(surface) {
    const { lens, view, scene } = this;
    const { theme, width, height } = surface;
    const corner = lens.back(30, height - 44);
    for (const side of [0, 1]) {
      const [scale, origin] = [side ? lens.scaleUp : lens.scale, scene.origin[view.axes[side]]];
      const gap = roundBelow(TICK_GAP / scale);
      const first = Math.ceil((origin + corner[side]) / gap);
      for (let tick = 0; tick * gap * scale < (side ? height : width); tick++) {
        const value = (first + tick) * gap;
        const at = (side ? lens.y : lens.x)(value - origin);
        surface.path(side ? [24, at, width, at] : [at, 0, at, height - 38]).stroke(theme.faint(0.08));
        surface.write(figure(value, 10), side ? 26 : at, side ? at - 7 : height - 30, theme.muted, side ? "left" : "center");
      }
    }
  }

  drawAxisNames(surface) {
    const { pen, theme, width, height } = surface;
    const [across, up] = this.view.axes.map((axis) => this.scene.features[axis]);
    pen.font = `13px ${theme.font}`;
    surface.write(`${across} →`, width / 2, height - 12, theme.muted, "center");
    pen.rotate(-TURN / 4);
    surface.write(`${up} →`, -height / 2, 12, theme.muted, "center");
  }

  /** The stop nearest to a pixel, if one is near. */
  stopAt(x, y, extraReach) {
    let [nearest, least] = [null, (10 + extraReach) ** 2];
    for (let stop = 0; stop < this.stopCount; stop++) {
      const gap = (this.pixels[stop * 2] - x) ** 2 + (this.pixels[stop * 2 + 1] - y) ** 2;
      if (gap < least) [nearest, least] = [stop, gap];
    }
    return nearest;
  }

  /** The territory whose mean is drawn at a pixel, if any. */
  meanAt(x, y, extraReach) {
    const covers = (mean) => {
      const radius = this.meanRadius(mean);
      // Many small means, each with a finger's reach, would leave nowhere to scroll from.
      const reach = radius && radius + 2 + (radius >= 8 ? extraReach : 0);
      return Math.hypot(this.lens.x(mean.x) - x, this.lens.y(mean.y) - y) < reach;
    };
    return this.gaussians.findLast(covers)?.territory ?? null;
  }
}

/** The largest number up to `most` that is 1, 2 or 5 times a power of ten. */
function roundBelow(most) {
  const power = 10 ** Math.floor(Math.log10(most));
  return power * ([5, 2].find((multiple) => multiple * power <= most) ?? 1);
}

/** A stop's red, green and blue at a step: those of its territories, mixed by its memberships. */
function blendedColour({ top, rgb }, { territories, shares }, stop) {
  if (!shares) return UNASSIGNED;
  let red = 0, green = 0, blue = 0, total = 0;
  for (let at = stop * top; at < (stop + 1) * top; at++) {
    const share = total ? shares[at] : shares[at] || 1; // the likeliest counts, however unlikely it is
    const colour = rgb[territories[at]];
    red += share * colour[0];
    green += share * colour[1];
    blue += share * colour[2];
    total += share;
  }
  return [red / total, green / total, blue / total];
}

/** Paint a soft-edged disc into an image. Where discs overlap, a pixel goes to the one that covers it most. */
function stampDisc({ words, across, down }, x, y, radius, colour) {
  const left = Math.max(Math.floor(x - radius), 0), right = Math.min(Math.ceil(x + radius), across);
  const top = Math.max(Math.floor(y - radius), 0), bottom = Math.min(Math.ceil(y + radius), down);
  for (let row = top; row < bottom; row++) {
    for (let column = left; column < right; column++) {
      const dx = column + 0.5 - x, dy = row + 0.5 - y;
      const alpha = Math.floor(255 * Math.min(radius + 0.5 - Math.sqrt(dx * dx + dy * dy), 1));
      const at = row * across + column;
      if (alpha >= words[at] >>> 24) words[at] = colour | (alpha << 24);
    }
  }
}

/** They fade in as the ring stretches, or as the map is zoomed. */
function drawBeads(pen, beads) {
  let length = 0;
  for (let at = 2; at < beads.length; at += 2) {
    length += Math.hypot(beads[at] - beads[at - 2], beads[at + 1] - beads[at - 1]);
  }
  const room = clamp(length / (beads.length / 2) / LEAST_BEAD_GAP - 1, 0, 1);
  if (!room) return;
  pen.globalAlpha *= room;
  pen.beginPath();
  for (let at = 0; at < beads.length; at += 2) {
    pen.moveTo(beads[at], beads[at + 1]);
    pen.arc(beads[at], beads[at + 1], 1.9, 0, TURN);
  }
  pen.fill();
}
