// The player: one timeline and one view, shared by one or two runs. The two ways to start it come first.
import { clamp, element, figure, readTheme } from "./drawing.js";
import { View } from "./map.js";
import { Panel } from "./panel.js";

const ARRAY_TYPES = { uint8: Uint8Array, uint16: Uint16Array, uint32: Uint32Array, float32: Float32Array };
const PHASES = { start: "Start", E: "E", M: "M", stage: "Stage", split: "Split", refresh: "Refresh", ban: "Ban", round: "Round", route: "Route" };
const ZOOM_KEYS = { "+": "in", "=": "in", "-": "out", 0: "fit" };
const MOVE_KEYS = { ArrowLeft: "back", ArrowRight: "forward", Home: "first", End: "last" };
const STEP_MS = 900; // at 1×, glide and rest together
const HAND_GLIDE_MS = 320;
const READABLE_STEPS = 6; // Auto plays these at 1×
const BLOOM_MS = 1500;
const FLOW_MS = 11000; // for all of a run's flowing steps
const SLOWEST_BEAT_MS = 400;

/** The entry point inside the dashboard. Streamlit calls it on mounting, and again on a rerun. */
export default function mount({ parentElement, data, setTriggerValue }) {
  const root = parentElement.querySelector(".rm-player");
  const player = root.player ?? new Player(root);
  player.send = setTriggerValue;
  player.load(data);
  return () => player.destroy();
}

/** The entry point of the page that stands alone. Its payload is gzipped, in base64. */
export async function playPage() {
  const packed = Uint8Array.from(atob(document.getElementById("payload").textContent), (letter) => letter.charCodeAt(0));
  const unpacked = new Blob([packed]).stream().pipeThrough(new DecompressionStream("gzip"));
  const bytes = new Uint8Array(await new Response(unpacked).arrayBuffer());
  new Player(document.querySelector(".rm-player")).load(bytes);
}

/** Reads the bytes that payload.py writes. */
function decode(bytes) {
  // The bytes may arrive at any offset in a larger buffer, and typed arrays must be aligned.
  const buffer = bytes.slice(16).buffer;
  const length = new DataView(buffer).getUint32(0, true);
  const header = new TextDecoder().decode(new Uint8Array(buffer, 4, length));
  return JSON.parse(header, (_, value) => {
    if (!value?.$array) return value;
    const [type, offset, size] = value.$array;
    return new ARRAY_TYPES[type](buffer, 4 + length + offset, size);
  });
}

class Player {
  constructor(root) {
    Object.assign(this, { root, hash: null, content: null, frame: 0, stale: true });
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
    const hash = bytes.subarray(0, 16).join(); // by which a rerun's unchanged bytes are recognised
    if (hash === this.hash) return;
    const before = this.content;
    this.hash = hash;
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
    const move = options.at_move ? this.content.kinds.findLastIndex((kinds) => kinds.includes("split")) : -1;
    const opening = options.at_end ? last : Math.min(Math.max(move - 1, 1), last);
    this.playback = new Playback(this.content, opening, () => this.moved());
    this.playback.speed = this.part(".rm-speed").value;
    this.part(".rm-scrub").max = last;
    this.root.dataset.steps = timeline.length;
    if (!options.at_end && (options.autoplay || before)) this.playback.playFrom(opening);
    else this.moved();
  }

  /** The legend explains only what these runs draw. */
  showKeys() {
    const { scene } = this.content;
    const draws = {
      ellipses: (run) => !run.rings && !scene.bells,
      bells: () => scene.bells,
      rings: (run) => run.rings,
      locks: (run) => run.held.length,
      noise: (run) => run.noise !== null,
      "left-out": (run) => Object.keys({ ...run.setAside, ...run.leftOut }).length,
    };
    for (const key of this.root.querySelectorAll("[data-key]")) {
      key.hidden = !this.content.runs.some(draws[key.dataset.key]);
    }
    const { credit } = scene;
    Object.assign(this.part(".rm-credit"), { hidden: !credit, textContent: credit?.text, href: credit?.link ?? "" });
  }

  offerPhases() {
    const { kinds } = this.content;
    const present = new Set(kinds.flat());
    const strip = this.part(".rm-phases");
    strip.replaceChildren();
    for (const [kind, name] of Object.entries(PHASES).filter(([kind]) => present.has(kind))) {
      const button = element("button", "", name);
      button.dataset.kind = kind;
      button.title = `Go to the next ${name} step`;
      button.onclick = () => {
        const ahead = kinds.map((_, gap) => (this.playback.position + 1 + gap) % kinds.length);
        this.playback.seek(ahead.find((position) => kinds[position].includes(kind)));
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
    for (const button of this.part(".rm-phases").children) {
      button.setAttribute("aria-current", this.content.kinds[position].includes(button.dataset.kind));
    }
    this.part(".rm-marks-key span").textContent = meaningOfMarks(this.content, position);
    this.redraw();
  }

  redraw() {
    this.stale = true;
    this.frame ||= requestAnimationFrame(() => this.animate());
  }

  animate() {
    const share = this.playback.tick();
    const { bloom } = this.playback;
    if (this.stale || this.gliding) this.draw(share, bloom);
    [this.stale, this.gliding] = [false, share < 1 || bloom < 1];
    const busy = this.gliding || this.playback.playing;
    this.frame = busy ? requestAnimationFrame(() => this.animate()) : 0;
  }

  draw(share, bloom) {
    const { from, position, playing, beats } = this.playback;
    const { timeline, marked } = this.content;
    const ringed = playing && beats ? [] : marked[position]; // among flowing rings they would only flicker
    this.panels.forEach((panel, at) => {
      const [start, end] = [from, position].map((each) => panel.run.steps[timeline[each][at]]);
      panel.draw(this.theme, { from: start, to: end, share, bloom }, ringed);
    });
    Object.assign(this.root.dataset, { step: position, marked: marked[position].length, gliding: share < 1 || bloom < 1 });
  }
}

/** Why stops are ringed at a position: two runs disagree on them, or this step moved them. */
function meaningOfMarks({ scene, runs, marked }, position) {
  if (runs.length === 1) return `Changed ${runs[0].nouns.territory} in this step`;
  const drawn = scene.total > scene.ids.length ? " drawn" : "";
  return `They disagree on ${figure(marked[position].length)} of ${figure(scene.ids.length)} ${runs[0].nouns.stops}${drawn}`;
}

/** Says so when a large run is not drawn in full. */
function shortcutsTaken({ scene, runs, timeline, stepsInAll }) {
  const notes = runs.some((run) => run.rings?.thinned) ? ["Rings are drawn through some of their beads."] : [];
  if (scene.ids.length < scene.total) {
    const sample = `${figure(scene.ids.length)} of the ${figure(scene.total)} ${runs[0].nouns.stops}`;
    notes.push(`A fixed sample of ${sample} is drawn; loads, prices and curves cover them all.`);
  }
  if (scene.gaps) notes.push("A row is not drawn while an axis shows a value that it lacks.");
  if (timeline.length < stepsInAll) {
    notes.push(`Some steps are skipped: ${timeline.length - 1} of ${figure(stepsInAll - 1)} are shown.`);
  }
  return notes.join(" ");
}

/** The position on the timeline, the glide towards it, and playing. */
class Playback {
  /**
   * `labelled` marks the positions that Auto dwells on. If there are rings, `beats` marks those at
   * which they have moved. `changed` is told of any move.
   */
  constructor({ labelled, beats }, position, changed) {
    Object.assign(this, { length: labelled.length, labelled, beats, changed });
    Object.assign(this, { position, from: position, since: 0, glideMs: 0, restMs: 0 });
    Object.assign(this, { playing: false, speed: "auto", bloomFrom: -Infinity });
    this.still = matchMedia("(prefers-reduced-motion: reduce)").matches;
  }

  go(position, glideMs = 0, since = performance.now()) {
    const target = clamp(position, 0, this.length - 1);
    this.from = glideMs && !this.still ? this.position : target;
    Object.assign(this, { position: target, since, glideMs });
    this.changed();
  }

  /** Move by hand, which pauses. */
  seek(position, glide = true) {
    Object.assign(this, { playing: false, bloomFrom: -Infinity, eased: true });
    this.go(position, glide ? HAND_GLIDE_MS : 0);
  }

  play() {
    const atEnd = this.position === this.length - 1;
    if (atEnd || (this.beats && this.position <= 1)) return this.playFrom(0);
    this.playing = true;
    this.advance();
  }

  /** Play, after a look at this position. From the start, rings first grow out of the depot. */
  playFrom(position) {
    const blooms = this.beats && position <= 1 && !this.still;
    if (blooms) this.bloomFrom = performance.now();
    Object.assign(this, { playing: true, restMs: blooms ? BLOOM_MS : this.stepMs(position) });
    this.go(blooms ? 0 : position);
  }

  pause() {
    this.playing = false;
    this.changed();
  }

  /** How far the rings have grown, from 0 to 1. */
  get bloom() {
    return clamp((performance.now() - this.bloomFrom) / BLOOM_MS, 0, 1);
  }

  stepMs(position) {
    if (this.speed !== "auto") return STEP_MS / this.speed;
    // A labelled step sets EM off again, so Auto slows down for it, and then gathers speed anew.
    const restart = this.labelled.lastIndexOf(true, position);
    if (restart === position || position >= this.length - 2) return 1.4 * STEP_MS;
    const hurry = restart > 0 ? 4 + 2 * (position - restart) : position - READABLE_STEPS;
    return Math.max(STEP_MS * 0.88 ** Math.max(hurry, 0), 30);
  }

  /** The next position to play. On Auto, rings flow from one move to the next without a rest. */
  next(position) {
    if (!this.beats || this.speed !== "auto") return { position: position + 1 };
    let next = position + 1;
    while (next < this.length - 1 && !this.beats[next] && !this.labelled[next]) next++;
    if (!this.beats[next]) return { position: next };
    const even = FLOW_MS / this.beats.filter(Boolean).length;
    const done = this.beats.slice(0, next).filter(Boolean).length;
    return { position: next, flowMs: Math.min(even + SLOWEST_BEAT_MS * 0.7 ** done, SLOWEST_BEAT_MS) };
  }

  /** `late` is by how many milliseconds the move is overdue, which a flow makes up for. */
  advance(late = 0) {
    const { position, flowMs } = this.next(this.position);
    if (position >= this.length - 1) this.playing = false;
    this.restMs = flowMs ?? this.stepMs(position);
    this.eased = !flowMs && this.restMs > 250;
    this.go(position, this.restMs * (this.eased ? 0.65 : 1), performance.now() - (flowMs ? late : 0));
  }

  /** Move on if it is time. Returns how much of the glide is done. */
  tick() {
    const overdue = () => performance.now() - this.since - this.restMs;
    while (this.playing && overdue() >= 0) this.advance(Math.min(overdue(), SLOWEST_BEAT_MS));
    if (this.from === this.position) return 1;
    const share = clamp((performance.now() - this.since) / this.glideMs, 0, 1);
    return this.eased ? share * share * (3 - 2 * share) : share;
  }
}
