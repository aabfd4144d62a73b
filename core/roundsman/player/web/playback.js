// The position on the timeline, the glide towards it, and playing.
import { clamp } from "./drawing.js";

const STEP_MS = 900; // at 1×, glide and rest together
const HAND_GLIDE_MS = 320;
const READABLE_STEPS = 6; // Auto plays these at 1×
const BLOOM_MS = 1500;
const FLOW_MS = 11000; // for all of a run's flowing steps
const SLOWEST_BEAT_MS = 400;

export class Playback {
  /**
   * `score.labelled` marks the positions that Auto dwells on. If there are rings, `score.beats`
   * marks those at which they have moved. `changed` is told of any move.
   */
  constructor(score, position, changed) {
    Object.assign(this, { position, changed, from: position, since: 0, glideMs: 0, restMs: 0 });
    Object.assign(this, { playing: false, speed: "auto", bloomFrom: -Infinity });
    this.still = matchMedia("(prefers-reduced-motion: reduce)").matches;
    this.lengthen(score);
  }

  /** Carry on along a new timeline that begins as this one does. Playing resumes if it ran out. */
  lengthen({ labelled, beats }) {
    Object.assign(this, { length: labelled.length, labelled, beats });
    if (this.ranOut) Object.assign(this, { playing: true, ranOut: false });
    if (Math.max(this.from, this.position) >= this.length) this.go(this.position);
  }

  go(position, glideMs = 0, since = performance.now()) {
    const target = clamp(position, 0, this.length - 1);
    this.from = glideMs && !this.still ? this.position : target;
    Object.assign(this, { position: target, since, glideMs });
    this.changed();
  }

  /** Move by hand, which pauses. */
  seek(position, glide = true) {
    Object.assign(this, { playing: false, ranOut: false, bloomFrom: -Infinity, eased: true });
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
    this.ranOut = position >= this.length - 1;
    if (this.ranOut) this.playing = false;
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
