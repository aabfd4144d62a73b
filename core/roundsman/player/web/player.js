// The player: one timeline and one view, shared by one or two runs.
import { differingStops } from "./dots.js";
import { element, figure, readTheme } from "./drawing.js";
import { Panel } from "./panel.js";
import { decode, payloadId } from "./payload.js";
import { Playback } from "./playback.js";
import { View } from "./view.js";

const PHASES = { start: "Start", E: "E", M: "M", stage: "Stage", refresh: "Refresh", ban: "Ban", round: "Round", route: "Route" };
const ZOOM_KEYS = { "+": "in", "=": "in", "-": "out", 0: "fit" };
const MOVE_KEYS = { ArrowLeft: "back", ArrowRight: "forward", Home: "first", End: "last" };

export class Player {
  constructor(root) {
    Object.assign(this, { root, id: null, content: null, frame: 0, stale: true, onDrag() {}, onLock() {} });
    root.player = this;
    this.part = (selector) => root.querySelector(selector);
    this.listening = new AbortController();
    this.listen();
    this.resizing = new ResizeObserver(() => this.redraw());
    this.resizing.observe(root);
    // Nothing announces a change of theme.
    this.theme = readTheme(root);
    this.themeWatch = setInterval(() => {
      const before = this.theme;
      this.theme = readTheme(root);
      if (before.ink !== this.theme.ink || before.paper !== this.theme.paper) this.redraw();
    }, 400);
  }

  destroy() {
    this.listening.abort();
    this.resizing.disconnect();
    clearInterval(this.themeWatch);
    cancelAnimationFrame(this.frame);
    this.root.player = null;
  }

  /** Show a payload. One that replaces another over the same stops keeps the zoom, and plays. */
  load(bytes) {
    if (payloadId(bytes) === this.id) return;
    const before = this.content;
    this.id = payloadId(bytes);
    this.content = decode(bytes);
    const { scene, runs, timeline, options } = this.content;
    if (before?.scene.id !== scene.id || `${before.scene.bounds}` !== `${scene.bounds}`) this.view = new View(scene);
    this.view.scene = scene;
    this.root.classList.toggle("rm-pair", runs.length > 1);
    if (options.height) this.root.style.setProperty("--map-height", `${options.height}px`);
    const blank = this.part("template").content.firstElementChild;
    this.panels = runs.map((run) => new Panel(document.importNode(blank, true), run, this));
    this.part(".rm-runs").replaceChildren(...this.panels.map((panel) => panel.root));
    this.offerAxes();
    this.offerPhases();
    this.showKeys();
    this.part(".rm-note").textContent = shortcutsTaken(this.content);

    const last = timeline.length - 1;
    const opening = options.at_end ? last : Math.min(1, last);
    const continues = before?.options.unfinished && sameStart(before.runs[0], runs[0]);
    if (continues) this.playback.lengthen(this.score());
    else this.playback = new Playback(this.score(), opening, () => this.moved());
    this.playback.speed = this.part(".rm-speed").value;
    this.part(".rm-scrub").max = last;
    this.root.dataset.steps = timeline.length;
    this.marks = null;
    if (!continues && !options.at_end && (options.autoplay || before)) this.playback.playFrom(opening);
    else this.moved();
  }

  /** The kinds of step that arrive at a position, in the runs that pass a test. One that waits brings none. */
  kindsAt(position, passes = () => true) {
    const { runs, timeline } = this.content;
    const arriving = (_, at) => passes(runs[at]) && timeline[position][at] !== timeline[position - 1]?.[at];
    return runs.map((run, at) => run.steps[timeline[position][at]].kind).filter(arriving);
  }

  /** What playing goes by. Rings have too many stages to dwell on each. */
  score() {
    const { runs, timeline } = this.content;
    const hasRings = (run) => Boolean(run.rings);
    const passing = runs.some(hasRings) ? ["E", "M", "stage"] : ["E", "M"];
    return {
      labelled: timeline.map((_, at) => this.kindsAt(at).some((kind) => !passing.includes(kind))),
      beats: runs.some(hasRings) ? timeline.map((_, at) => this.kindsAt(at, hasRings).includes("M")) : null,
    };
  }

  /** The legend explains only what these runs draw. */
  showKeys() {
    const draws = {
      ellipses: (run) => !run.rings,
      rings: (run) => run.rings,
      locks: (run) => run.held.length,
      noise: (run) => run.noise !== null,
      "left-out": (run) => Object.keys({ ...run.setAside, ...run.leftOut }).length,
    };
    for (const key of this.root.querySelectorAll("[data-key]")) {
      key.hidden = !this.content.runs.some(draws[key.dataset.key]);
    }
    const { credit } = this.content.scene;
    Object.assign(this.part(".rm-credit"), { hidden: !credit, textContent: credit?.text, href: credit?.link ?? "" });
  }

  offerPhases() {
    const { timeline } = this.content;
    const present = new Set(timeline.flatMap((_, position) => this.kindsAt(position)));
    const strip = this.part(".rm-phases");
    strip.replaceChildren();
    for (const [kind, name] of Object.entries(PHASES).filter(([kind]) => present.has(kind))) {
      const button = element("button", "", name);
      button.dataset.kind = kind;
      button.title = `Go to the next ${name} step`;
      button.onclick = () => {
        const ahead = timeline.map((_, gap) => (this.playback.position + 1 + gap) % timeline.length);
        this.playback.seek(ahead.find((position) => this.kindsAt(position).includes(kind)));
      };
      strip.append(strip.children.length ? (kind === "M" ? "⇄" : "›") : "", button);
    }
  }

  offerAxes() {
    const { features } = this.content.scene;
    const choices = [...this.root.querySelectorAll(".rm-axes select")];
    this.part(".rm-axes").hidden = features.length <= 2;
    choices.forEach((choice, side) => {
      choice.replaceChildren(...features.map((name) => new Option(name)));
      choice.selectedIndex = this.view.axes[side];
      choice.onchange = () => {
        const other = choices[1 - side];
        if (other.selectedIndex === choice.selectedIndex) other.selectedIndex = this.view.axes[side];
        this.view.show(choices.map((each) => each.selectedIndex));
        this.redraw();
      };
    });
  }

  listen() {
    const { signal } = this.listening;
    const on = (target, type, handle) => target.addEventListener(type, handle, { signal });
    on(this.part(".rm-play"), "click", () => this.toggle());
    for (const button of this.root.querySelectorAll("[data-go]")) {
      on(button, "click", () => this.move(button.dataset.go));
    }
    on(this.part(".rm-scrub"), "input", ({ target }) => this.playback.seek(Number(target.value), false));
    on(this.part(".rm-speed"), "change", ({ target }) => (this.playback.speed = target.value));
    on(this.root, "keydown", (event) => this.press(event));
    on(document, "keydown", (event) => event.target === document.body && this.press(event));
  }

  press(event) {
    const { key, target } = event;
    if (event.ctrlKey || event.metaKey || event.altKey || target.tagName === "SELECT") return;
    if (key in MOVE_KEYS) this.move(MOVE_KEYS[key]);
    else if (key in ZOOM_KEYS) this.zoom(ZOOM_KEYS[key]);
    else if (key === " " && target.tagName !== "BUTTON") this.toggle();
    else return;
    event.preventDefault();
  }

  toggle() {
    if (this.playback.playing) this.playback.pause();
    else this.playback.play();
  }

  move(where) {
    const { position, length } = this.playback;
    this.playback.seek({ first: 0, back: position - 1, forward: position + 1, last: length - 1 }[where]);
  }

  zoom(how) {
    if (how === "fit") this.view.fit();
    else this.view.magnify(how === "in" ? 1.6 : 1 / 1.6);
    this.redraw();
  }

  /** Go to the position that is nearest to a step of a run's history. */
  seekIndex(run, index) {
    const { runs, timeline } = this.content;
    const gaps = timeline.map((steps) => Math.abs(run.steps[steps[runs.indexOf(run)]].index - index));
    this.playback.seek(gaps.indexOf(Math.min(...gaps)), false);
  }

  /** Bring the controls in line with the playback. */
  moved() {
    const { position, length, playing } = this.playback;
    const action = playing ? "Pause" : "Play";
    this.part(".rm-play").setAttribute("aria-label", action);
    this.part(".rm-play span").textContent = action;
    this.part(".rm-scrub").value = position;
    this.root.style.setProperty("--played", `${(100 * position) / (length - 1)}%`);
    this.part(".rm-counter").textContent = `${position} / ${length - 1}`;
    const kinds = this.kindsAt(position);
    for (const button of this.part(".rm-phases").children) {
      button.setAttribute("aria-current", kinds.includes(button.dataset.kind));
    }
    this.redraw();
  }

  /** The stops to ring: where two runs disagree, or those that this step moved. */
  marked(position) {
    if (this.marks?.position === position) return this.marks.stops;
    const { runs, timeline, matches, scene } = this.content;
    const [run, other] = runs;
    const [step, otherStep] = timeline[position];
    const here = run.memberships(step);
    let stops, words;
    if (other) {
      const size = matches.length / timeline.length;
      const rename = matches.subarray(position * size, (position + 1) * size);
      stops = differingStops(here, other.memberships(otherStep), run.stopCount, rename);
      const drawn = scene.total > run.stopCount ? " drawn" : "";
      words = `They disagree on ${figure(stops.length)} of ${figure(run.stopCount)} stops${drawn}`;
    } else {
      stops = differingStops(here, step ? run.memberships(step - 1) : null, run.stopCount);
      words = "Changed territory in this step";
    }
    this.part(".rm-marks-key span").textContent = words;
    this.root.dataset.marked = stops.length;
    this.marks = { position, stops };
    return stops;
  }

  redraw() {
    this.stale = true;
    this.frame ||= requestAnimationFrame(() => this.animate());
  }

  animate() {
    if (!this.content) return void (this.frame = 0);
    const share = this.playback.tick();
    const { bloom } = this.playback;
    if (this.stale || this.gliding) this.draw(share, bloom);
    [this.stale, this.gliding] = [false, share < 1 || bloom < 1];
    const busy = this.gliding || this.playback.playing;
    this.frame = busy ? requestAnimationFrame(() => this.animate()) : 0;
  }

  draw(share, bloom) {
    const { from, position, playing, beats } = this.playback;
    const { timeline } = this.content;
    const changed = this.marked(position);
    const marked = playing && beats ? [] : changed; // among flowing rings they would only flicker
    this.panels.forEach((panel, run) => {
      panel.draw(this.theme, { from: timeline[from][run], to: timeline[position][run], share, bloom }, marked);
    });
    Object.assign(this.root.dataset, { step: position, gliding: share < 1 || bloom < 1 });
  }
}

function sameStart(first, second) {
  const means = (run) => run.means.subarray(0, run.size * run.featureCount).join();
  return means(first) === means(second);
}

/** Says so when a large run is not drawn in full. */
function shortcutsTaken({ scene, runs, timeline, stepsInAll }) {
  const notes = runs.some((run) => run.rings?.thinned) ? ["Rings are drawn through some of their beads."] : [];
  if (scene.ids.length < scene.total) {
    const sample = `${figure(scene.ids.length)} of the ${figure(scene.total)} stops`;
    notes.push(`A fixed sample of ${sample} is drawn; loads, prices and curves cover them all.`);
  }
  if (timeline.length < stepsInAll) {
    notes.push(`Some steps are skipped: ${timeline.length - 1} of ${figure(stepsInAll - 1)} are shown.`);
  }
  return notes.join(" ");
}
