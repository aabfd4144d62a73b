// The layers of a map that take the most work: the land and streets, the stops, and the rings of beads.
import { PIXELS, Surface, TURN, clamp, mix } from "./drawing.js";

const UNASSIGNED = [140, 150, 165];
const MOST_DRAWN_AS_SHAPES = 4000;
const MOST_SMALL_SHAPES = 1500;
const LEAST_BEAD_GAP = 7; // pixels; closer beads would only thicken the line

/** What lies under the stops. It is painted once for each view, and copied on every frame. */
export class Backdrop {
  layer = new OffscreenCanvas(1, 1);

  draw({ pen, theme, width, height, density }, { land, streets }, lens) {
    if (!land.length && !streets.length) return;
    const wanted = [width, height, density, lens.scale, lens.x(0), lens.y(0), theme.ink].join();
    if (wanted !== this.painted) {
      const own = new Surface(this.layer, theme, width, height);
      own.pen.lineJoin = "miter";
      own.path(land, lens).fill(theme.faint(0.08)).stroke(theme.faint(0.13), 0.7);
      own.path(streets, lens).stroke(theme.faint(0.17), clamp(0.9 * Math.sqrt(lens.zoom), 0.5, 3));
      this.painted = wanted;
    }
    pen.drawImage(this.layer, 0, 0, this.layer.width / density, this.layer.height / density);
  }
}

/** (n × 3) colours at a step: each stop's territories, mixed by its memberships. */
export function blendedColours({ top, rgb }, { territories, shares }, stopCount) {
  const colours = new Uint8ClampedArray(stopCount * 3);
  if (!shares) return colours.map((_, at) => UNASSIGNED[at % 3]);
  for (let stop = 0; stop < stopCount; stop++) {
    let red = 0, green = 0, blue = 0, total = 0;
    for (let at = stop * top; at < (stop + 1) * top; at++) {
      const share = total ? shares[at] : shares[at] || 1; // the likeliest counts, however unlikely it is
      const colour = rgb[territories[at]];
      red += share * colour[0];
      green += share * colour[1];
      blue += share * colour[2];
      total += share;
    }
    colours[stop * 3] = red / total;
    colours[stop * 3 + 1] = green / total;
    colours[stop * 3 + 2] = blue / total;
  }
  return colours;
}

/** Draw the stops at (n × 2) pixels, `share` of the way from one set of colours to the next. */
export function drawDots(surface, pixels, radius, from, to, share) {
  const colours = share < 1 ? to.map((value, at) => from[at] + (value - from[at]) * share) : to;
  const few = pixels.length / 2 <= (radius < 2.5 ? MOST_SMALL_SHAPES : MOST_DRAWN_AS_SHAPES);
  surface.pen.globalAlpha = 1;
  if (!few) return stampDiscs(surface, pixels, radius, colours);
  for (let stop = 0; stop < pixels.length / 2; stop++) {
    surface.pen.fillStyle = `rgb(${colours[stop * 3]},${colours[stop * 3 + 1]},${colours[stop * 3 + 2]})`;
    surface.oval(pixels[stop * 2], pixels[stop * 2 + 1], radius).pen.fill();
  }
}

let stampLayer = null;

/** Writes the pixels directly, which is many times quicker than filling thousands of paths. */
function stampDiscs({ pen, density, width, height }, pixels, radius, colours) {
  const { width: across, height: down } = pen.canvas;
  if (stampLayer?.image.width !== across || stampLayer.image.height !== down) {
    stampLayer = { image: new ImageData(across, down), canvas: new OffscreenCanvas(across, down) };
  }
  const words = new Uint32Array(stampLayer.image.data.buffer).fill(0);
  const { offsets, alphas, reach } = discStamp(radius * density, across);
  for (let stop = 0; stop < pixels.length / 2; stop++) {
    const x = Math.round(pixels[stop * 2] * density);
    const y = Math.round(pixels[stop * 2 + 1] * density);
    if (x < reach || y < reach || x >= across - reach || y >= down - reach) continue;
    const colour = colours[stop * 3] | (colours[stop * 3 + 1] << 8) | (colours[stop * 3 + 2] << 16);
    for (let part = 0; part < offsets.length; part++) {
      const at = y * across + x + offsets[part];
      if (alphas[part] >= words[at] >>> 24) words[at] = colour | (alphas[part] << 24);
    }
  }
  stampLayer.canvas.getContext("2d").putImageData(stampLayer.image, 0, 0);
  pen.drawImage(stampLayer.canvas, 0, 0, width, height);
}

/** A soft-edged disc, as offsets into an image `stride` pixels wide. */
function discStamp(radius, stride) {
  const reach = Math.ceil(radius);
  const [offsets, alphas] = [[], []];
  for (let y = -reach; y <= reach; y++) {
    for (let x = -reach; x <= reach; x++) {
      const cover = clamp(radius + 0.5 - Math.hypot(x, y), 0, 1);
      if (cover < 0.1) continue;
      offsets.push(y * stride + x);
      alphas.push(Math.round(255 * cover));
    }
  }
  return { offsets, alphas, reach };
}

/** Mark some stops: with rings, or among very many stops by inking them. */
export function markDots(surface, pixels, radius, stops, strength) {
  const crowded = pixels.length / 2 > MOST_DRAWN_AS_SHAPES && radius < 2.5;
  const room = clamp(Math.sqrt((30 * radius ** 2) / stops.length), 0.4, 1); // many marks are fainter
  const pen = surface.ink(surface.theme.faint(0.8 * strength * room));
  pen.lineWidth = radius < 2.5 ? 0.8 : 1.1;
  for (const stop of stops) {
    const [x, y] = [pixels[stop * 2], pixels[stop * 2 + 1]];
    if (crowded || stops.length > MOST_DRAWN_AS_SHAPES) pen.fillRect(x - 0.75, y - 0.75, 1.5, 1.5);
    else surface.oval(x, y, radius * 1.35 + 0.8).pen.stroke();
  }
}

/** The mixture of tours: each territory as a ring of beads through its depot. */
export class RingPainter {
  constructor(run) {
    Object.assign(this, { run, ...run.rings, pixels: new Float32Array(run.rings.paths[0].length) });
  }

  /** `bloom` runs from 0 to 1 while the rings grow out of their depots. */
  draw(surface, lens, { from, to, share, bloom }, focus, opacity) {
    this.place(lens, this.paths[from.place], this.paths[to.place], share, bloom);
    const halo = Math.min(mix(this.sigmas[from.place], this.sigmas[to.place], share) * lens.scale, 30) * bloom;
    const weight = clamp(6 / Math.sqrt(this.run.size / lens.zoom), 0.45, 1);
    surface.pen.lineCap = "round";
    this.run.colours.forEach((colour, territory) => {
      if (to.empty[territory]) return;
      const ring = this.pixels.subarray(territory * this.points * 2, (territory + 1) * this.points * 2);
      const focused = focus === territory;
      const strength = opacity * (focus === null || focused ? 1 : 0.18);
      const beads = ring.subarray(2, -2);
      const stroke = (path, width, alpha, leastStep = 1.2) => {
        surface.path(path, PIXELS, leastStep).stroke(colour, width, strength * alpha);
      };
      if (halo > 1.5 && (weight > 0.45 || focused)) stroke(beads, 2 * halo, 0.16 * weight, halo / 3);
      for (const leg of [ring.subarray(0, 4), ring.subarray(-4)]) {
        stroke(leg, focused ? 2 : 1.3 * weight, focused ? 0.9 : 0.6 * weight ** 2);
      }
      stroke(beads, focused ? 2.8 : 2 * weight, 0.95);
      if (weight === 1 || focused) drawBeads(surface.pen, beads);
    });
  }

  /** Every point's pixels. The rings grow one after another, each from a point on its depot. */
  place(lens, before, after, share, bloom) {
    const { points, pixels, run } = this;
    for (let territory = 0; territory < run.size; territory++) {
      const own = clamp(1.5 * bloom - (0.5 * territory) / run.size, 0, 1);
      const grown = 1 - (1 - own) ** 3;
      for (const [side, project] of [lens.x, lens.y].entries()) {
        const first = territory * points * 2 + side;
        for (let at = first; at < first + points * 2; at += 2) {
          const pixel = project(mix(before[at], after[at], share));
          pixels[at] = at === first ? pixel : mix(pixels[first], pixel, grown);
        }
      }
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
