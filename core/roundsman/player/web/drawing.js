// What every canvas of the player needs.

export const TURN = 2 * Math.PI;
export const ALERT = "#e5484d";

export function mix(from, to, share) {
  if (!Number.isFinite(from) || !Number.isFinite(to)) return to;
  return from + (to - from) * share;
}

export function clamp(value, least, most) {
  return Math.min(Math.max(value, least), most);
}

/** The colours and font in force, which follow the page's light or dark theme. */
export function readTheme(root) {
  const style = getComputedStyle(root);
  const faint = (alpha) => `rgba(${style.color.match(/[\d.]+/g).slice(0, 3)},${alpha})`;
  return {
    ink: style.color,
    paper: style.backgroundColor,
    font: style.fontFamily,
    muted: faint(0.64),
    faint,
  };
}

const PIXELS = { x: (x) => x, y: (y) => y };

/** A canvas, cleared and sized to its box and the screen's density. Drawing is in CSS pixels. */
export class Surface {
  constructor(canvas, theme, width = canvas.clientWidth, height = canvas.clientHeight) {
    const density = Math.min(window.devicePixelRatio || 1, 2);
    const [across, down] = [width, height].map((side) => Math.max(Math.round(side * density), 1));
    if (canvas.width !== across || canvas.height !== down) {
      Object.assign(canvas, { width: across, height: down });
    }
    const pen = canvas.getContext("2d");
    pen.reset();
    pen.scale(density, density);
    Object.assign(pen, { font: `12px ${theme.font}`, textBaseline: "middle", lineJoin: "round" });
    Object.assign(this, { pen, width, height, density, theme, opacity: 1 });
  }

  /** The pen, set to a colour at `alpha` times the surface's `opacity`. */
  ink(colour, alpha = 1) {
    return Object.assign(this.pen, { fillStyle: colour, strokeStyle: colour, globalAlpha: alpha * this.opacity });
  }

  /** Begin a path through (n × 2) pixels, or through points of the plane given a lens. A NaN lifts the pen. */
  path(points, lens = PIXELS) {
    let lifted = true;
    this.pen.beginPath();
    for (let at = 0; at < points.length; at += 2) {
      const x = lens.x(points[at]), y = lens.y(points[at + 1]);
      this.pen[lifted ? "moveTo" : "lineTo"](x, y); // a canvas ignores a NaN
      lifted = Number.isNaN(x + y);
    }
    return this;
  }

  /** Begin a path round a circle or, given its short radius and its angle, round an ellipse. */
  oval(x, y, radius, short = radius, angle = 0) {
    this.pen.beginPath();
    this.pen.ellipse(x, y, radius, short, angle, 0, TURN);
    return this;
  }

  fill(colour, alpha) {
    this.ink(colour, alpha).fill();
    return this;
  }

  stroke(colour, width = 1, alpha = 1) {
    this.pen.lineWidth = width;
    this.ink(colour, alpha).stroke();
  }

  write(text, x, y, colour, align = "left") {
    this.pen.textAlign = align;
    this.ink(colour).fillText(text, x, y);
  }
}

const GROUPED = new Intl.NumberFormat("en", { maximumSignificantDigits: 15 });

/** A number to `digits` significant digits, though never short of its whole part. */
export function figure(value, digits = 3) {
  if (!Number.isFinite(value)) return "–";
  const size = Math.abs(value);
  if (size !== 0 && (size < 1e-4 || size >= 1e10)) {
    return value.toExponential(Math.min(digits, 4) - 1).replaceAll("-", "−");
  }
  const shown = Math.max(digits, Math.floor(Math.log10(size || 1)) + 1);
  return GROUPED.format(Number(value.toPrecision(shown))).replace("-", "−");
}

/** An element that holds text or other elements. Text is never read as markup. */
export function element(tag, className, ...children) {
  const made = document.createElement(tag);
  made.className = className;
  made.append(...children);
  return made;
}
