// The layers of a map that take the most work: the land and streets, the stops, and the rings of beads.
import { Surface, TURN, clamp, mix } from "./drawing.js";

const UNASSIGNED = [140, 150, 165];
const MOST_CIRCLED = 4000;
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

let dots = null;

/**
 * Draw the stops at (n × 2) pixels, in colours part of the way between two steps.
 * They are written into an image, which for the most stops is five times as quick as filling paths.
 */
export function drawDots({ pen, density, width, height }, pixels, radius, run, { from, to, share }) {
  const { width: across, height: down } = pen.canvas;
  if (dots?.image.width !== across || dots.image.height !== down) {
    dots = { image: new ImageData(across, down), canvas: new OffscreenCanvas(across, down) };
  }
  const image = { words: new Uint32Array(dots.image.data.buffer).fill(0), across, down };
  for (let stop = 0; stop < pixels.length / 2; stop++) {
    const before = blendedColour(run, from, stop), after = blendedColour(run, to, stop);
    let colour = 0;
    for (let channel = 0; channel < 3; channel++) colour |= mix(before[channel], after[channel], share) << (8 * channel);
    stampDisc(image, pixels[stop * 2] * density, pixels[stop * 2 + 1] * density, radius * density, colour);
  }
  dots.canvas.getContext("2d").putImageData(dots.image, 0, 0);
  pen.globalAlpha = 1;
  pen.drawImage(dots.canvas, 0, 0, width, height);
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

/** Mark some stops: with rings, or among very many stops by inking them. */
export function markDots(surface, pixels, radius, stops, strength) {
  const crowded = pixels.length / 2 > MOST_CIRCLED && radius < 2.5;
  const room = clamp(Math.sqrt((30 * radius ** 2) / stops.length), 0.4, 1); // many marks are fainter
  const pen = surface.ink(surface.theme.faint(0.8 * strength * room));
  pen.lineWidth = radius < 2.5 ? 0.8 : 1.1;
  for (const stop of stops) {
    const [x, y] = [pixels[stop * 2], pixels[stop * 2 + 1]];
    if (crowded || stops.length > MOST_CIRCLED) pen.fillRect(x - 0.75, y - 0.75, 1.5, 1.5);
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
      const stroke = (path, width, alpha) => surface.path(path).stroke(colour, width, strength * alpha);
      if (halo > 1.5 && (weight > 0.45 || focused)) stroke(beads, 2 * halo, 0.16 * weight);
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
