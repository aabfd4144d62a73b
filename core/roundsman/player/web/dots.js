// The stops: their blended colours, and two ways to draw them.
import { TURN, clamp } from "./drawing.js";

const UNASSIGNED = [140, 150, 165];
const MOST_DRAWN_AS_SHAPES = 4000;
const MOST_SMALL_SHAPES = 1500;

/** (n × 3) colours at a step: each stop's territories, mixed by its memberships. */
export function blendedColours(run, step) {
  const { stopCount, top, rgb } = run;
  const colours = new Uint8ClampedArray(stopCount * 3);
  const memberships = run.memberships(step);
  if (!memberships) return colours.map((_, at) => UNASSIGNED[at % 3]);
  const { territories, shares } = memberships;
  for (let stop = 0; stop < stopCount; stop++) {
    let red = 0, green = 0, blue = 0, total = 0;
    for (let at = stop * top; at < (stop + 1) * top; at++) {
      const share = shares[at];
      if (share === 0 && total > 0) break;
      const colour = rgb[territories[at]];
      red += (share || 1) * colour[0];
      green += (share || 1) * colour[1];
      blue += (share || 1) * colour[2];
      total += share || 1;
    }
    colours[stop * 3] = red / total;
    colours[stop * 3 + 1] = green / total;
    colours[stop * 3 + 2] = blue / total;
  }
  return colours;
}

export function dotRadius(stopCount, width, height, zoom) {
  const room = Math.sqrt((width * height) / stopCount);
  return clamp(0.125 * room * Math.sqrt(zoom), 1.1, 5);
}

/** Draw the stops at (n × 2) pixels, `share` of the way from one set of colours to the next. */
export function drawDots(surface, pixels, radius, from, to, share) {
  const colours = share < 1 ? to.map((value, at) => from[at] + (value - from[at]) * share) : to;
  const few = pixels.length / 2 <= (radius < 2.5 ? MOST_SMALL_SHAPES : MOST_DRAWN_AS_SHAPES);
  (few ? fillDiscs : stampDiscs)(surface, pixels, radius, colours);
}

function fillDiscs({ pen }, pixels, radius, colours) {
  for (let stop = 0; stop < pixels.length / 2; stop++) {
    pen.fillStyle = `rgb(${colours[stop * 3]},${colours[stop * 3 + 1]},${colours[stop * 3 + 2]})`;
    pen.beginPath();
    pen.arc(pixels[stop * 2], pixels[stop * 2 + 1], radius, 0, TURN);
    pen.fill();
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
export function markDots({ pen, theme }, pixels, radius, stops, strength) {
  const crowded = pixels.length / 2 > MOST_DRAWN_AS_SHAPES && radius < 2.5;
  const room = clamp(Math.sqrt((30 * radius ** 2) / stops.length), 0.4, 1); // many marks are fainter
  pen.strokeStyle = pen.fillStyle = theme.faint(0.8 * strength * room);
  pen.lineWidth = radius < 2.5 ? 0.8 : 1.1;
  for (const stop of stops) {
    const [x, y] = [pixels[stop * 2], pixels[stop * 2 + 1]];
    if (crowded || stops.length > MOST_DRAWN_AS_SHAPES) {
      pen.fillRect(x - 0.75, y - 0.75, 1.5, 1.5);
    } else {
      pen.beginPath();
      pen.arc(x, y, radius * 1.35 + 0.8, 0, TURN);
      pen.stroke();
    }
  }
}

/** The stops whose likeliest territory differs. `rename` puts the second's into the first's terms. */
export function differingStops(first, second, stopCount, rename = null) {
  if (!first || !second) return [];
  const [topOfFirst, topOfSecond] = [first, second].map((side) => side.shares.length / stopCount);
  const stops = [];
  for (let stop = 0; stop < stopCount; stop++) {
    const other = second.territories[stop * topOfSecond];
    if (first.territories[stop * topOfFirst] !== (rename ? rename[other] : other)) stops.push(stop);
  }
  return stops;
}
