// One run on the screen: its sentence, map, bars and curves, and the pointer's work on them.
import { curveCards } from "./curves.js";
import { element } from "./drawing.js";
import { GaugePainter } from "./gauges.js";
import { MapPainter } from "./map.js";
import { describeStop, describeTerritory, showTip } from "./tips.js";

const LEAST_DRAG = 4; // pixels; less is a click

export class Panel {
  /** `player` has the shared view, and is asked to redraw, seek, and pass on a dragged mean. */
  constructor(root, run, player) {
    Object.assign(this, { root, run, player, step: null, pointer: null, grip: null });
    this.part = (selector) => root.querySelector(selector);
    Object.assign(this.part(".rm-title"), { textContent: run.title, hidden: !run.title });
    this.map = new MapPainter(this.part(".rm-map"), run, player.view);
    this.gauge = new GaugePainter(this.part(".rm-gauge canvas"), run);
    this.curves = curveCards(run);
    this.part(".rm-side").append(...this.curves.map(({ card }) => card));
    root.style.setProperty("--territories", run.size);
    this.listenToMap();
    this.listenToCards();
  }

  get draggable() {
    return this.player.content.options.draggable && this.player.view.firstPair;
  }

  draw(theme, moment, marked) {
    if (this.step !== moment.to) this.tell(moment.to);
    this.map.draw(theme, moment, marked);
    this.part(".rm-gauge header span").textContent = this.gauge.draw(theme, moment, this.map.focus);
    for (const card of this.curves) card.draw(theme, moment);
    this.updateTip();
  }

  tell(step) {
    this.step = step;
    const { name, sentence, formula } = this.run.steps[step];
    this.part(".rm-badge").textContent = name;
    this.part(".rm-sentence").textContent = sentence;
    const pieces = formula.split(/_\{(.*?)\}/).map((text, at) => (at % 2 ? element("sub", "", text) : text));
    this.part(".rm-formula").replaceChildren(...pieces.filter(Boolean));
  }

  updateTip() {
    const { map, run, step, pointer } = this;
    let lines = null;
    if (pointer && map.hovered !== null) lines = describeStop(map.scene, run, step, map.hovered);
    if (pointer && map.focus !== null) lines = describeTerritory(run, step, map.focus, this.draggable);
    showTip(this.part(".rm-tip"), lines, ...(pointer ?? []));
  }

  listenToMap() {
    const { canvas } = this.map;
    const { view } = this.player;
    const on = (type, handle, options) => {
      const redrawing = (event) => {
        if (this.map.lens) handle(event.offsetX, event.offsetY, event);
        this.player.redraw();
      };
      canvas.addEventListener(type, redrawing, options);
    };
    on("pointerdown", (x, y, event) => {
      canvas.setPointerCapture(event.pointerId);
      this.grip = { x, y, territory: this.draggable ? this.map.meanAt(x, y) : null };
      if (this.grip.territory !== null) this.player.playback.pause();
    });
    on("pointermove", (x, y) => (this.grip ? this.drag(x, y) : this.hover(x, y)));
    on("pointerup", (x, y) => this.release(x, y));
    on("pointercancel", () => (this.grip = this.map.dragged = null));
    on("pointerleave", () => (this.pointer = this.map.hovered = this.map.focus = null));
    on("dblclick", () => view.fit());
    const zoom = (x, y, event) => {
      event.preventDefault();
      view.magnify(Math.exp(-event.deltaY * (event.deltaMode ? 0.06 : 0.002)), this.map.lens.back(x, y));
    };
    on("wheel", zoom, { passive: false });
    for (const button of this.root.querySelectorAll("[data-zoom]")) {
      button.addEventListener("click", () => this.player.zoom(button.dataset.zoom));
    }
  }

  hover(x, y) {
    const { map } = this;
    this.pointer = [x, y];
    map.focus = map.meanAt(x, y);
    map.hovered = map.focus === null ? map.stopAt(x, y) : null;
    map.canvas.style.cursor = map.focus !== null && this.draggable ? "move" : "";
  }

  drag(x, y) {
    const { grip, map } = this;
    this.pointer = null;
    if (grip.territory === null) {
      this.player.view.pan((x - grip.x) / map.lens.scale, (grip.y - y) / map.lens.scale);
      Object.assign(grip, { x, y });
    } else if (map.dragged || Math.hypot(x - grip.x, y - grip.y) > LEAST_DRAG) {
      const [across, up] = map.lens.back(x, y);
      map.dragged = { territory: grip.territory, x: across, y: up };
    }
  }

  /** A dropped mean stays where it fell until the new run arrives. */
  release(x, y) {
    const { map, run, grip } = this;
    this.grip = null;
    if (!map.dragged || grip?.territory !== map.dragged.territory) return this.hover(x, y);
    const [east, north] = map.scene.origin;
    const means = run.colours.map((_, territory) => run.marginal(this.step, territory, [0, 1]));
    means[grip.territory] = map.dragged;
    this.player.onDrag(means.map((mean) => [mean.x + east, mean.y + north]));
  }

  listenToCards() {
    const { player, gauge, map } = this;
    const choice = this.part(".rm-gauge select");
    choice.append(...this.run.gauges.map(({ name }) => new Option(name)));
    choice.selectedIndex = Math.max(this.run.gauges.findIndex(({ name }) => name === player.gaugeName), 0);
    gauge.choose(choice.selectedIndex);
    choice.addEventListener("change", () => {
      player.gaugeName = choice.value; // kept for the next run
      gauge.choose(choice.selectedIndex);
      player.redraw();
    });
    const focusOn = (territory) => {
      map.focus = territory;
      player.redraw();
    };
    gauge.canvas.onpointermove = (event) => focusOn(gauge.territoryAt(event.offsetX, event.offsetY));
    gauge.canvas.onpointerleave = () => focusOn(null);
    for (const card of this.curves) {
      card.canvas.onpointerdown = card.canvas.onpointermove = (event) => {
        if (event.buttons) player.seekIndex(this.run, card.indexAt(event.offsetX));
      };
    }
  }
}
