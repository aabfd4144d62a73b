// What hovering says about a stop or a territory.
import { clamp, element, figure } from "./drawing.js";
import { LOAD, PRICE } from "./payload.js";

function tipLine(...parts) {
  return element("div", "", ...parts.map((part) => (part.nodeType ? part : element("span", "", part))));
}

function territoryLabel(run, territory) {
  const swatch = element("span", "rm-swatch");
  swatch.style.background = run.colours[territory];
  return [swatch, territory === run.noise ? "Noise" : `Territory ${territory + 1}`];
}

export function describeStop(scene, run, step, stop) {
  const name = element("b", "", scene.ids[stop]);
  const lines = [scene.demand ? tipLine(name, `demand ${figure(scene.demand[stop], 5)}`) : tipLine(name)];
  const memberships = run.memberships(step);
  if (!memberships) return [...lines, tipLine("In no territory yet")];
  const reason = run.unserved(step)[stop];
  if (reason) return [...lines, tipLine(reason)];
  for (let at = stop * run.top; at < (stop + 1) * run.top; at++) {
    const percent = Math.round(memberships.shares[at] / 2.55);
    if (percent) lines.push(tipLine(...territoryLabel(run, memberships.territories[at]), `${percent}%`));
  }
  return lines;
}

export function describeTerritory(run, step, territory, hint) {
  const vehicle = run.vehicles?.[territory] ?? "";
  const lines = [tipLine(...territoryLabel(run, territory), vehicle)];
  if (!run.rings) lines.push(tipLine("Weight φ", figure(run.weights[step * run.size + territory], 2)));
  for (const gauge of run.gauges.slice(-5)) {
    const [load, price] = [LOAD, PRICE].map((kind) => run.figures(gauge, step, kind)[territory]);
    const priced = price ? `, λ ${figure(price, 2)}` : "";
    if (Number.isFinite(load)) lines.push(tipLine(gauge.name, figure(load) + priced));
  }
  return hint ? [...lines, tipLine(element("i", "", hint))] : lines;
}

/** Show `lines` beside a pixel of the map, or nothing if there are none. */
export function showTip(tip, lines, x, y) {
  tip.hidden = !lines;
  if (!lines) return;
  tip.replaceChildren(...lines);
  const { clientWidth, clientHeight } = tip.parentElement;
  const left = x + 16 + tip.offsetWidth > clientWidth ? x - 16 - tip.offsetWidth : x + 16;
  tip.style.left = `${Math.max(left, 4)}px`;
  tip.style.top = `${clamp(y + 12, 4, clientHeight - tip.offsetHeight - 4)}px`;
}
