// The mouse's and the fingers' work on a map. One finger scrolls the page, unless it is on a mean.
import { clamp } from "./drawing.js";

const LEAST_DRAG = 5; // pixels; less is a click
const FINGER_REACH = 10; // pixels, beyond what the mouse reaches
const EDGE = 12; // pixels; a dragged mean stays this far inside the map

export class Gestures {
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
      this.view.pan((x - grip.x) / map.lens.scale, (grip.y - y) / map.lens.scale);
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
    this.view.pan((x - before.x) / lens.scale, (before.y - y) / lens.scale);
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
