// The entry point inside the dashboard. Streamlit calls it on mounting, and again on a rerun.
import { Player } from "./player.js";

export default function mount({ parentElement, data, setTriggerValue }) {
  const root = parentElement.querySelector(".rm-player");
  root.player ??= new Player(root);
  root.player.onDrag = (means) => setTriggerValue("means", means);
  root.player.load(data);
  return () => {
    root.player?.destroy();
    root.player = null;
  };
}
