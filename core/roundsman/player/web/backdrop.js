// What lies under the stops. It is painted once for each view, and copied on every frame.
import { clamp, trace } from "./drawing.js";

export class Backdrop {
  constructor(scene) {
    Object.assign(this, { scene, layer: new OffscreenCanvas(1, 1), painted: null });
  }

  draw({ pen, theme, density }, lens) {
    if (!this.scene.land.length && !this.scene.streets.length) return;
    const { width: across, height: down } = pen.canvas;
    const wanted = [across, down, density, lens.scale, lens.x(0), lens.y(0), theme.ink].join();
    if (wanted !== this.painted) {
      Object.assign(this.layer, { width: across, height: down });
      const own = this.layer.getContext("2d");
      own.reset();
      own.scale(density, density);
      this.paint(own, theme, lens);
      this.painted = wanted;
    }
    pen.drawImage(this.layer, 0, 0, across / density, down / density);
  }

  paint(pen, theme, lens) {
    trace(pen, lens, this.scene.land);
    pen.fillStyle = theme.faint(0.08);
    pen.fill();
    pen.strokeStyle = theme.faint(0.13);
    pen.lineWidth = 0.7;
    pen.stroke();
    trace(pen, lens, this.scene.streets);
    pen.strokeStyle = theme.faint(0.17);
    pen.lineWidth = clamp(0.9 * Math.sqrt(lens.zoom), 0.5, 3);
    pen.stroke();
  }
}
