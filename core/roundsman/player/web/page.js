// The entry point of the page that stands alone. Its payload is gzipped, in base64.
import { Player } from "./player.js";

const packed = Uint8Array.from(atob(document.getElementById("payload").textContent), (letter) =>
  letter.charCodeAt(0),
);
const unpacked = new Blob([packed]).stream().pipeThrough(new DecompressionStream("gzip"));
const payloadBytes = new Uint8Array(await new Response(unpacked).arrayBuffer());
new Player(document.querySelector(".rm-player")).load(payloadBytes);
