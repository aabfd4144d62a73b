// Reads the bytes that payload.py writes.

const ARRAY_TYPES = { uint8: Uint8Array, uint16: Uint16Array, float32: Float32Array };
export const [LOAD, PRICE, UPPER, LOWER] = [0, 1, 2, 3];

/** The hash that opens a payload, by which a rerun's unchanged bytes are recognised. */
export function payloadId(bytes) {
  return bytes.subarray(0, 16).join();
}

export function decode(bytes) {
  // The bytes may arrive at any offset in a larger buffer, and typed arrays must be aligned.
  const buffer = bytes.slice(16).buffer;
  const length = new DataView(buffer).getUint32(0, true);
  const header = new TextDecoder().decode(new Uint8Array(buffer, 4, length));
  const content = JSON.parse(header, (_, value) => {
    if (!value?.$array) return value;
    const [type, offset, size] = value.$array;
    return new ARRAY_TYPES[type](buffer, 4 + length + offset, size);
  });
  content.runs = content.runs.map((run) => new RunData(run, content.scene));
  return content;
}

/** One run's flat arrays, by step and territory. A step here counts only those that are shown. */
class RunData {
  constructor(run, scene) {
    Object.assign(this, run);
    this.size = run.colours.length;
    this.stopCount = scene.ids.length;
    this.featureCount = scene.features.length;
    this.rgb = run.colours.map((hex) => [1, 3, 5].map((at) => parseInt(hex.substr(at, 2), 16)));
  }

  /** Each stop's likeliest territories and their shares in 255ths; null at the start. */
  memberships(step) {
    const { frame } = this.steps[step];
    if (frame < 0) return null;
    const span = [frame, frame + 1].map((at) => at * this.stopCount * this.top);
    return { territories: this.territories.subarray(...span), shares: this.shares.subarray(...span) };
  }

  /** A territory's Gaussian over two features: the marginal, which just drops the others. */
  marginal(step, territory, [across, up]) {
    const features = this.featureCount;
    const at = (step * this.size + territory) * features;
    const entry = (row, column) => this.covariances[(at + row) * features + column];
    return {
      x: this.means[at + across],
      y: this.means[at + up],
      xx: entry(across, across),
      xy: entry(across, up),
      yy: entry(up, up),
    };
  }

  /** Why each stop that is in no territory at a step is not. */
  unserved(step) {
    return this.steps[step].kind === "route" ? this.leftOut : this.setAside;
  }

  /** One of LOAD, PRICE, UPPER and LOWER for every territory. */
  figures(gauge, step, kind) {
    const at = (step * 4 + kind) * this.size;
    return gauge.figures.subarray(at, at + this.size);
  }

  /** Whether a territory has no shape to draw: it holds no stop, or it is the noise. */
  isEmpty(step, territory) {
    return territory === this.noise || this.figures(this.gauges.at(-1), step, LOAD)[territory] < 0.01;
  }
}
