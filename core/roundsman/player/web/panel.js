// One run on the screen: its sentence, map, bars and curves, and what the pointer does on them.
import { CurveCard, GaugePainter, reading } from "./cards.js";
import { clamp, element, figure } from "./drawing.js";
import { MapPainter, marginal, unserved } from "./map.js";

const SENTENCES_MEASURED = 4; // the one with the most letters need not take the most lines
const LEAST_DRAG = 5; // pixels; less is a click
const FINGER_REACH = 10; // pixels, beyond what the mouse reaches
const EDGE = 12; // pixels; a dragged mean stays this far inside the map

export class Panel {
  /** `player` has the shared view, and is asked to redraw, to seek, and to `send` on a moved or locked mean. */
  constructor(root, run, player) {
    Object.assign(this, { root, run, player, step: null, picked: null });
    this.part = (selector) => root.querySelector(selector);
    Object.assign(this.part(".rm-title"), { textContent: run.title, hidden: !run.title });
    this.map = new MapPainter(this.part(".rm-map"), run, player.view);
    this.bars = new GaugePainter(this.part(".rm-gauge canvas"), run);
    this.curves = run.cards.map((series) => new CurveCard(run, series));
    this.part(".rm-side").append(...this.curves.map(({ card }) => card));
    root.style.setProperty("--territories", run.size);
    this.gestures = new Gestures(this);
    this.reserveRoom();
    this.listenToButtons();
    this.listenToCards();
  }

  get draggable() {
    return this.player.content.options.draggable && this.player.view.firstPair;
  }

  /** The longest sentences lie unseen under the current one, so the map never has to make way. */
  reserveRoom() {
    const longest = this.run.steps.map(({ sentence }) => sentence).sort((a, b) => b.length - a.length);
    for (const sentence of longest.slice(0, SENTENCES_MEASURED)) {
      const spacer = this.part(".rm-words").appendChild(element("span", "rm-spacer"));
      spacer.dataset.words = sentence;
    }
  }

  draw(theme, moment, marked) {
    if (this.step !== moment.to) this.tell(moment.to);
    this.map.draw(theme, moment, marked);
    this.part(".rm-gauge header span").textContent = this.bars.draw(theme, moment, this.map.focus);
    for (const card of this.curves) card.draw(theme, moment);
    this.updateTip();
  }

  tell(step) {
    this.step = step;
    this.part(".rm-badge").textContent = step.name;
    this.part(".rm-sentence").textContent = step.sentence;
    const pieces = step.formula.split(/([_^]\{.*?\})/).map((text, at) => {
      return at % 2 ? element(text[0] === "_" ? "sub" : "sup", "", text.slice(2, -1)) : text;
    });
    this.part(".rm-formula").replaceChildren(...pieces.filter(Boolean));
  }

  /** Describe the territory or the stop under the pointer, beside it. */
  updateTip() {
    const { focus, hovered } = this.map;
    const tip = this.part(".rm-tip");
    tip.hidden = !this.gestures.pointer || (focus === null && hovered === null);
    if (tip.hidden) return;
    tip.replaceChildren(...(focus === null ? this.describeStop(hovered) : this.describeTerritory(focus)));
    const [x, y] = this.gestures.pointer;
    const { clientWidth, clientHeight } = tip.parentElement;
    const left = x + 16 + tip.offsetWidth > clientWidth ? x - 16 - tip.offsetWidth : x + 16;
    tip.style.left = `${Math.max(left, 4)}px`;
    tip.style.top = `${clamp(y + 12, 4, clientHeight - tip.offsetHeight - 4)}px`;
  }

  describeStop(stop) {
    const { run, step, map } = this;
    const name = element("b", "", map.scene.ids[stop]);
    const lines = [map.scene.demand ? tipLine(name, `demand ${figure(map.scene.demand[stop], 5)}`) : tipLine(name)];
    const reason = step.shares ? unserved(run, step)[stop] : `In no ${run.nouns.territory} yet`;
    if (reason) return [...lines, tipLine(reason)];
    for (let at = stop * run.top; at < (stop + 1) * run.top; at++) {
      const percent = Math.round(step.shares[at] / 2.55);
      if (percent) lines.push(territoryLine(run, step.territories[at], `${percent}%`));
    }
    return lines;
  }

  describeTerritory(territory) {
    const { run, step } = this;
    const lines = [territoryLine(run, territory, run.vehicles?.[territory] ?? "")];
    if (!run.rings) lines.push(tipLine("Weight φ", figure(step.weights[territory], 2)));
    for (const gauge of run.gauges.slice(-5)) {
      const { load, price } = reading(gauge, step, territory);
      const priced = price ? `, λ ${figure(price, 2)}` : "";
      if (Number.isFinite(load)) lines.push(tipLine(gauge.name, figure(load) + priced));
    }
    const locked = run.held.includes(territory);
    const hint = locked ? "Locked. Drag to move it, or click to unlock" : "Drag to start EM from there, or click to lock";
    return this.draggable ? [...lines, tipLine(element("i", "", hint))] : lines;
  }

  /** Offer to lock or unlock a mean. Null withdraws the offer. */
  pick(territory) {
    this.picked = territory;
    const button = this.part(".rm-lock");
    button.hidden = territory === null;
    const number = territory + 1;
    button.textContent = this.run.held.includes(territory) ? `Unlock mean ${number}` : `Lock mean ${number} here`;
  }

  /** A dropped mean stays where it fell until the new run arrives. A locked one takes its lock along. */
  drop(mean) {
    const { run, player } = this;
    const { territory } = mean;
    if (run.held.includes(territory)) return player.send("lock", { territory, place: this.absolute(mean) });
    const means = run.colours.map((_, each) => (each === territory ? mean : marginal(this.step, each, [0, 1])));
    player.send("means", means.map((each) => this.absolute(each)));
  }

  absolute({ x, y }) {
    const [east, north] = this.map.scene.origin;
    return [x + east, y + north];
  }

  listenToButtons() {
    for (const button of this.root.querySelectorAll("[data-zoom]")) {
      button.onclick = () => this.player.zoom(button.dataset.zoom);
    }
    this.part(".rm-lock").onclick = () => {
      const mean = this.map.gaussians[this.picked];
      this.player.send("lock", { territory: this.picked, place: mean.locked ? null : this.absolute(mean) });
      this.pick(null);
    };
  }

  listenToCards() {
    const { player, run, bars, map } = this;
    const choice = this.part(".rm-gauge select");
    choice.append(...run.gauges.map(({ name }) => new Option(name)));
    choice.selectedIndex = Math.max(run.gauges.findIndex(({ name }) => name === player.gaugeName), 0);
    bars.gauge = run.gauges[choice.selectedIndex];
    choice.onchange = () => {
      player.gaugeName = choice.value; // kept for the next run
      bars.gauge = run.gauges[choice.selectedIndex];
      player.redraw();
    };
    const focusOn = (territory) => {
      map.focus = territory;
      player.redraw();
    };
    bars.canvas.onpointermove = (event) => focusOn(bars.territoryAt(event.offsetX, event.offsetY));
    bars.canvas.onpointerleave = () => focusOn(null);
    for (const card of this.curves) {
      card.canvas.onpointerdown = card.canvas.onpointermove = (event) => {
        if (event.buttons) player.seekIndex(run, card.indexAt(event.offsetX));
      };
    }
  }
}

function tipLine(...parts) {
  return element("div", "", ...parts.map((part) => (part.nodeType ? part : element("span", "", part))));
}

function territoryLine(run, territory, words) {
  const swatch = element("span", "rm-swatch");
  swatch.style.background = run.colours[territory];
  return tipLine(swatch, territory === run.noise ? "Noise" : `${run.nouns.Territory} ${territory + 1}`, words);
}

/** The mouse's and the fingers' work on a map. One finger scrolls the page, unless it is on a mean. */
class Gestures {
  /** `panel` says what is `draggable`, and is told when a mean is picked or dropped. */
  constructor(panel) {
    Object.assign(this, { panel, map: panel.map, view: panel.player.view, grip: null, pointer: null });
    const { map, view } = this;
    const on = (type, handle) => {
      const redrawing = (event) => {
        if (map.lens) handle(event, event.offsetX, event.offsetY);
        panel.player.redraw();
      };
      map.canvas.addEventListener(type, redrawing, { passive: false });
    };
    on("pointerdown", (event, x, y) => this.press(event, x, y));
    on("pointermove", (event, x, y) => event.isPrimary && (this.grip ? this.drag(x, y) : this.hover(x, y)));
    on("pointerup", (event, x, y) => event.isPrimary && this.release(x, y));
    on("pointercancel", () => this.letGo());
    // A finger leaves as it lifts, and what it tapped should stay on show.
    on("pointerleave", (event) => event.pointerType === "touch" || this.forget());
    for (const type of ["touchstart", "touchmove", "touchend"]) on(type, (event) => this.touch(event));
    on("dblclick", () => view.fit());
    on("wheel", (event, x, y) => {
      if (window !== window.top && !document.hasFocus()) return; // a notebook scrolls on until the player is clicked
      event.preventDefault();
      view.magnify(Math.exp(-event.deltaY * (event.deltaMode ? 0.06 : 0.002)), map.lens.back(x, y));
    });
  }

  press(event, x, y) {
    if (!event.isPrimary) return this.letGo();
    this.map.canvas.setPointerCapture(event.pointerId);
    const reach = event.pointerType === "touch" ? FINGER_REACH : 0;
    const territory = this.panel.draggable ? this.map.meanAt(x, y, reach) : null;
    this.grip = { x, y, reach, territory, moved: false };
    if (territory !== null) this.panel.player.playback.pause();
  }

  hover(x, y, reach = 0) {
    const { map } = this;
    this.pointer = [x, y];
    map.focus = map.meanAt(x, y, reach);
    map.hovered = map.focus === null ? map.stopAt(x, y, reach) : null;
    map.canvas.style.cursor = map.focus !== null && this.panel.draggable ? "move" : "";
  }

  drag(x, y) {
    const { grip, map } = this;
    grip.moved ||= Math.hypot(x - grip.x, y - grip.y) > LEAST_DRAG;
    if (!grip.moved) return;
    this.pointer = null;
    if (grip.territory === null) {
      this.view.pan((x - grip.x) / map.lens.scale, (grip.y - y) / map.lens.scaleUp);
      Object.assign(grip, { x, y });
    } else {
      const { clientWidth: width, clientHeight: height } = map.canvas;
      const seen = map.lens.back(clamp(x, EDGE, width - EDGE), clamp(y, EDGE, height - EDGE));
      const [across, up] = this.view.confine(seen, width, height);
      map.dragged = { territory: grip.territory, x: across, y: up };
    }
  }

  release(x, y) {
    const { grip } = this;
    this.grip = null;
    if (!grip) return;
    if (!grip.moved) {
      this.hover(x, y, grip.reach);
      this.panel.pick(grip.territory);
    } else if (grip.territory !== null) this.panel.drop(this.map.dragged);
  }

  letGo() {
    if (this.grip?.moved) this.map.dragged = null;
    this.grip = null;
    this.forget();
  }

  forget() {
    this.pointer = this.map.hovered = this.map.focus = null;
  }

  /** Keeps the page still under a held mean or two fingers, which pan and zoom. */
  touch(event) {
    const before = this.pinch;
    this.pinch = event.targetTouches.length === 2 ? pinchOf(event.targetTouches, this.map.canvas) : null;
    const holdsMean = (this.grip?.territory ?? null) !== null;
    if ((this.pinch || holdsMean) && event.cancelable) event.preventDefault();
    if (!before || !this.pinch) return;
    const { x, y, spread } = this.pinch;
    const { clientWidth, clientHeight } = this.map.canvas;
    const lens = this.view.lens(clientWidth, clientHeight);
    this.view.magnify(spread / before.spread, lens.back(before.x, before.y));
    this.view.pan((x - before.x) / lens.scale, (before.y - y) / lens.scaleUp);
  }
}

function pinchOf([first, second], canvas) {
  const { left, top } = canvas.getBoundingClientRect();
  return {
    x: (first.clientX + second.clientX) / 2 - left,
    y: (first.clientY + second.clientY) / 2 - top,
    spread: Math.hypot(first.clientX - second.clientX, first.clientY - second.clientY) || 1,
  };
}
