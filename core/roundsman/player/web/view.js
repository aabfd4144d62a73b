// Which two features are shown, and which part of their plane. Linked maps share one view.
import { clamp } from "./drawing.js";

const MARGIN = 26;
const ANTIPODE_KM = 20000; // the rim of the flat map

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
    const { points, features, bounds } = this.scene;
    this.axes = axes;
    this.bounds = this.onMap ? bounds : axes.map((axis) => {
      let [low, high] = [Infinity, -Infinity];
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
    const scale = this.fittingScale(width, height) * this.zoom;
    const left = width / 2 - this.centre[0] * scale;
    const top = height / 2 + this.centre[1] * scale;
    return {
      scale,
      zoom: this.zoom,
      x: (x) => left + x * scale,
      y: (y) => top - y * scale,
      back: (x, y) => [(x - left) / scale, (top - y) / scale],
    };
  }

  fittingScale(width, height) {
    const [across, up] = this.bounds.map(([low, high]) => high - low);
    const fitting = Math.min((width - 2 * MARGIN) / across, (height - 2 * MARGIN) / up);
    return fitting > 0 && fitting < Infinity ? fitting : 100;
  }

  /** The nearest point that "Show all stops" shows, and that is on the Earth if the stops are. */
  confine(point, width, height) {
    const { origin, unit } = this.scene;
    const shown = [width, height].map((pixels, side) => {
      const [low, high] = this.bounds[side];
      const reach = (pixels - MARGIN / 2) / 2 / this.fittingScale(width, height);
      return origin[side] + clamp(point[side], (low + high) / 2 - reach, (low + high) / 2 + reach);
    });
    const shrink = unit === "km" ? Math.min(ANTIPODE_KM / Math.hypot(...shown), 1) : 1;
    return shown.map((value, side) => value * shrink - origin[side]);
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
