// The mixture of tours: each territory as a ring of beads through its depot.
import { TURN, clamp, mix } from "./drawing.js";

const FULL_SCALE = 65535;
const LEAST_BEAD_GAP = 7; // pixels; closer beads would only thicken the line

export class RingPainter {
  constructor(run) {
    Object.assign(this, { run, ...run.rings });
    this.pixels = new Float32Array(run.size * this.points * 2);
  }

  /** `bloom` runs from 0 to 1 while the rings grow out of their depots. */
  draw({ pen }, lens, { from, to, share, bloom }, focus, opacity) {
    const { run } = this;
    this.place(lens, from, to, share, bloom);
    const halo = Math.min(mix(this.sigmas[from], this.sigmas[to], share) * lens.scale, 30) * bloom;
    const weight = clamp(6 / Math.sqrt(run.size / lens.zoom), 0.45, 1);
    pen.lineCap = "round";
    run.colours.forEach((colour, territory) => {
      if (run.isEmpty(to, territory)) return;
      const ring = this.pixels.subarray(territory * this.points * 2, (territory + 1) * this.points * 2);
      const focused = focus === territory;
      const strength = opacity * (focus === null || focused ? 1 : 0.18);
      const beads = ring.subarray(2, -2);
      const stroke = (path, width, alpha, leastStep = 1.2) => {
        follow(pen, path, leastStep);
        Object.assign(pen, { lineWidth: width, globalAlpha: strength * alpha });
        pen.stroke();
      };
      pen.strokeStyle = pen.fillStyle = colour;
      if (halo > 1.5 && (weight > 0.45 || focused)) stroke(beads, 2 * halo, 0.16 * weight, halo / 3);
      for (const leg of [ring.subarray(0, 4), ring.subarray(-4)]) {
        stroke(leg, focused ? 2 : 1.3 * weight, focused ? 0.9 : 0.6 * weight ** 2);
      }
      stroke(beads, focused ? 2.8 : 2 * weight, 0.95);
      if (weight === 1 || focused) drawBeads(pen, beads);
    });
    pen.globalAlpha = 1;
  }

  /** Every point's pixels. The rings grow one after another, each from a point on its depot. */
  place(lens, from, to, share, bloom) {
    const { paths, boxes, points, pixels, run } = this;
    const [before, after] = [from, to].map((step) => this.frameOf[step] * pixels.length);
    for (let territory = 0; territory < run.size; territory++) {
      const own = clamp(1.5 * bloom - (0.5 * territory) / run.size, 0, 1);
      const grown = 1 - (1 - own) ** 3;
      for (const [side, project] of [lens.x, lens.y].entries()) {
        const [low, span] = [boxes[territory * 4 + side], boxes[territory * 4 + 2 + side]];
        const first = territory * points * 2 + side;
        const last = first + (points - 1) * 2;
        for (let at = first; at <= last; at += 2) {
          const code = paths[before + at] + (paths[after + at] - paths[before + at]) * share;
          const pixel = project(low + (span * code) / FULL_SCALE);
          pixels[at] = at === first ? pixel : pixels[first] + (pixel - pixels[first]) * grown;
        }
      }
    }
  }
}

/** A path through (n × 2) pixels, without those that add less than `leastStep` to it. */
function follow(pen, path, leastStep) {
  let [x, y] = path;
  pen.beginPath();
  pen.moveTo(x, y);
  for (let at = 2; at < path.length; at += 2) {
    if (at < path.length - 2 && Math.abs(path[at] - x) + Math.abs(path[at + 1] - y) < leastStep) continue;
    pen.lineTo((x = path[at]), (y = path[at + 1]));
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
