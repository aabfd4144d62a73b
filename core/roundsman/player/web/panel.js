// One run on the screen: its sentence, map, bars and curves.
import { curveCards } from "./curves.js";
import { element } from "./drawing.js";
import { GaugePainter } from "./gauges.js";
import { Gestures } from "./gestures.js";
import { MapPainter } from "./map.js";
import { describeStop, describeTerritory, showTip } from "./tips.js";

const SENTENCES_MEASURED = 4; // the one with the most letters need not take the most lines

export class Panel {
  /** `player` has the shared view, and is asked to redraw, seek, and pass on a moved or locked mean. */
  constructor(root, run, player) {
    Object.assign(this, { root, run, player, step: null, picked: null });
    this.part = (selector) => root.querySelector(selector);
    Object.assign(this.part(".rm-title"), { textContent: run.title, hidden: !run.title });
    this.map = new MapPainter(this.part(".rm-map"), run, player.view);
    this.gauge = new GaugePainter(this.part(".rm-gauge canvas"), run);
    this.curves = curveCards(run);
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
    this.part(".rm-gauge header span").textContent = this.gauge.draw(theme, moment, this.map.focus);
    for (const card of this.curves) card.draw(theme, moment);
    this.updateTip();
  }

  tell(step) {
    this.step = step;
    const { name, sentence, formula } = this.run.steps[step];
    this.part(".rm-badge").textContent = name;
    this.part(".rm-sentence").textContent = sentence;
    const pieces = formula.split(/([_^]\{.*?\})/).map((text, at) => {
      return at % 2 ? element(text[0] === "_" ? "sub" : "sup", "", text.slice(2, -1)) : text;
    });
    this.part(".rm-formula").replaceChildren(...pieces.filter(Boolean));
  }

  updateTip() {
    const { map, run, step } = this;
    const { pointer } = this.gestures;
    let lines = null;
    if (pointer && map.hovered !== null) lines = describeStop(map.scene, run, step, map.hovered);
    if (pointer && map.focus !== null) lines = describeTerritory(run, step, map.focus, this.hint(map.focus));
    showTip(this.part(".rm-tip"), lines, ...(pointer ?? []));
  }

  hint(territory) {
    if (!this.draggable) return "";
    if (this.run.held.includes(territory)) return "Locked. Drag to move it, or click to unlock";
    return `Drag to start EM from there${this.player.content.options.lockable ? ", or click to lock" : ""}`;
  }

  /** Offer to lock or unlock a mean. Null withdraws the offer. */
  pick(territory) {
    this.picked = this.player.content.options.lockable ? territory : null;
    const button = this.part(".rm-lock");
    button.hidden = this.picked === null;
    const number = territory + 1;
    button.textContent = this.run.held.includes(territory) ? `Unlock mean ${number}` : `Lock mean ${number} here`;
  }

  /** A dropped mean stays where it fell until the new run arrives. A locked one takes its lock along. */
  drop(mean) {
    const { run, player } = this;
    if (run.held.includes(mean.territory)) return player.onLock(mean.territory, this.absolute(mean));
    const means = run.colours.map((_, territory) => run.marginal(this.step, territory, [0, 1]));
    means[mean.territory] = mean;
    player.onDrag(means.map((each) => this.absolute(each)));
  }

  absolute({ x, y }) {
    const [east, north] = this.map.scene.origin;
    return [x + east, y + north];
  }

  listenToButtons() {
    for (const button of this.root.querySelectorAll("[data-zoom]")) {
      button.addEventListener("click", () => this.player.zoom(button.dataset.zoom));
    }
    this.part(".rm-lock").addEventListener("click", () => {
      const { picked, run, map } = this;
      this.player.onLock(picked, run.held.includes(picked) ? null : this.absolute(map.gaussians[picked]));
      this.pick(null);
    });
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
