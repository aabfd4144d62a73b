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

/** Clear a canvas, sized to its box and the screen's density. Drawing is in CSS pixels. */
export function freshCanvas(canvas, theme) {
  const [width, height] = [canvas.clientWidth, canvas.clientHeight];
  const density = Math.min(window.devicePixelRatio || 1, 2);
  const [across, down] = [width, height].map((side) => Math.max(Math.round(side * density), 1));
  if (canvas.width !== across || canvas.height !== down) {
    Object.assign(canvas, { width: across, height: down });
  }
  const pen = canvas.getContext("2d");
  pen.reset();
  pen.scale(density, density);
  pen.font = `12px ${theme.font}`;
  pen.textBaseline = "middle";
  pen.lineJoin = "round";
  return { pen, width, height, density, theme };
}

export function write(pen, text, x, y, colour, align = "left") {
  pen.fillStyle = colour;
  pen.textAlign = align;
  pen.fillText(text, x, y);
}

export function segment(pen, x0, y0, x1, y1, colour, width = 1) {
  pen.strokeStyle = colour;
  pen.lineWidth = width;
  pen.beginPath();
  pen.moveTo(x0, y0);
  pen.lineTo(x1, y1);
  pen.stroke();
}

/** A path through (n × 2) points of the plane. A NaN lifts the pen. */
export function trace(pen, lens, path) {
  pen.beginPath();
  for (let at = 0; at < path.length; at += 2) {
    if (Number.isNaN(path[at])) continue;
    const lifted = at === 0 || Number.isNaN(path[at - 2]);
    pen[lifted ? "moveTo" : "lineTo"](lens.x(path[at]), lens.y(path[at + 1]));
  }
}

const numberFormats = new Map();

/** A number to `digits` significant digits, though never short of its whole part. */
export function figure(value, digits = 3) {
  if (!Number.isFinite(value)) return "–";
  const size = Math.abs(value);
  if (size !== 0 && (size < 1e-4 || size >= 1e10)) {
    return value.toExponential(Math.min(digits, 4) - 1).replaceAll("-", "−");
  }
  const shown = Math.max(digits, Math.floor(Math.log10(size || 1)) + 1);
  if (!numberFormats.has(shown)) {
    numberFormats.set(shown, new Intl.NumberFormat("en", { maximumSignificantDigits: shown }));
  }
  return numberFormats.get(shown).format(value).replace("-", "−");
}

/** An element that holds text or other elements. Text is never read as markup. */
export function element(tag, className, ...children) {
  const made = document.createElement(tag);
  made.className = className;
  made.append(...children);
  return made;
}
