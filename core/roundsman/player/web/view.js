// Which two features are shown, and which part of their plane. Linked maps share one view.
import { clamp } from "./drawing.js";

const MARGIN = 26;

export class View {
  constructor(scene) {
    this.scene = scene;
    this.show([0, 1 % scene.features.length]);
  }

  /** Whether the axes are the map's own, so that the depot and the land belong on it. */
  get onMap() {
    return this.scene.isMap && this.firstPair;
  }

  get firstPair() {
    return this.axes[0] === 0 && this.axes[1] === 1;
  }

  show(axes) {
    const { points, features, depots } = this.scene;
    this.axes = axes;
    this.bounds = axes.map((axis, side) => {
      const homes = this.onMap ? depots.map((depot) => depot[side]) : [];
      let [low, high] = [Math.min(...homes), Math.max(...homes)];
      for (let at = axis; at < points.length; at += features.length) {
        low = Math.min(low, points[at]);
        high = Math.max(high, points[at]);
      }
      return [low, high];
    });
    this.fit();
  }

  fit() {
    this.centre = this.bounds.map(([low, high]) => (low + high) / 2);
    this.zoom = 1;
  }

  /** From the plane to the pixels of a canvas of this size, on one scale for both axes. */
  lens(width, height) {
    const [across, up] = this.bounds.map(([low, high]) => high - low);
    const fitting = Math.min((width - 2 * MARGIN) / across, (height - 2 * MARGIN) / up);
    const scale = (fitting > 0 && fitting < Infinity ? fitting : 100) * this.zoom;
    const left = width / 2 - this.centre[0] * scale;
    const top = height / 2 + this.centre[1] * scale;
    return {
      scale,
      x: (x) => left + x * scale,
      y: (y) => top - y * scale,
      back: (x, y) => [(x - left) / scale, (top - y) / scale],
    };
  }

  /** Zoom, keeping the point `fixed` of the plane where it is on the screen. */
  magnify(factor, fixed = this.centre) {
    const zoom = clamp(this.zoom * factor, 0.25, 1e5);
    const shrink = this.zoom / zoom;
    this.centre = this.centre.map((value, side) => fixed[side] + (value - fixed[side]) * shrink);
    this.zoom = zoom;
  }

  pan(across, up) {
    this.centre = [this.centre[0] - across, this.centre[1] - up];
  }
}
