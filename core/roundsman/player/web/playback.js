// The position on the timeline, the glide towards it, and playing.
import { clamp } from "./drawing.js";

const STEP_MS = 900; // at 1×, glide and rest together
const HAND_GLIDE_MS = 320;
const READABLE_STEPS = 6; // Auto plays these at 1×

export class Playback {
  /** `labelled` marks the positions of steps that are neither E nor M. `changed` is told of any move. */
  constructor(labelled, position, changed) {
    Object.assign(this, { length: labelled.length, position, labelled, changed });
    Object.assign(this, { from: position, since: 0, glideMs: 0, playing: false, speed: "auto" });
    this.still = matchMedia("(prefers-reduced-motion: reduce)").matches;
  }

  /** Carry on along a new timeline that begins as this one does. */
  lengthen(labelled) {
    Object.assign(this, { length: labelled.length, labelled });
    if (Math.max(this.from, this.position) >= this.length) this.go(this.position);
  }

  go(position, glideMs = 0) {
    const target = clamp(position, 0, this.length - 1);
    this.from = glideMs && !this.still ? this.position : target;
    Object.assign(this, { position: target, since: performance.now(), glideMs });
    this.changed();
  }

  /** Move by hand, which pauses. */
  seek(position, glide = true) {
    this.playing = false;
    this.go(position, glide ? HAND_GLIDE_MS : 0);
  }

  play() {
    this.playing = true;
    if (this.position === this.length - 1) this.go(0);
    else this.advance();
  }

  /** Play, after a look at the current step. */
  playFromHere() {
    this.playing = true;
    this.go(this.position);
  }

  pause() {
    this.playing = false;
    this.changed();
  }

  stepMs(position) {
    if (this.speed !== "auto") return STEP_MS / this.speed;
    // A labelled step sets EM off again, so Auto slows down for it, and then gathers speed anew.
    const restart = this.labelled.lastIndexOf(true, position);
    if (restart === position || position >= this.length - 2) return 1.4 * STEP_MS;
    const hurry = restart > 0 ? 4 + 2 * (position - restart) : position - READABLE_STEPS;
    return Math.max(STEP_MS * 0.88 ** Math.max(hurry, 0), 30);
  }

  advance() {
    const stepMs = this.stepMs(this.position + 1);
    if (this.position + 1 >= this.length - 1) this.playing = false;
    this.go(this.position + 1, stepMs > 250 ? 0.65 * stepMs : stepMs);
  }

  /** Move on if it is time. Returns how much of the glide is done, eased. */
  tick() {
    if (this.playing && performance.now() - this.since >= this.stepMs(this.position)) this.advance();
    if (this.from === this.position) return 1;
    const share = clamp((performance.now() - this.since) / this.glideMs, 0, 1);
    return this.glideMs < 200 ? share : share * share * (3 - 2 * share);
  }
}
