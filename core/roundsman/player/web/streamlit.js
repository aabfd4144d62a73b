// The entry point inside the dashboard. Streamlit calls it on mounting, and again on a rerun.
import { Player } from "./player.js";

export default function mount({ parentElement, data, setTriggerValue }) {
  const root = parentElement.querySelector(".rm-player");
  const player = root.player ?? new Player(root);
  player.onDrag = (means) => setTriggerValue("means", means);
  player.onLock = (territory, place) => setTriggerValue("lock", { territory, place });
  player.load(data);
  return () => player.destroy();
}
