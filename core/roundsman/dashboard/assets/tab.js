// What Streamlit cannot do for a tab. It calls this on mounting, and when `data` changes.
const SETTING = /st-key-setting-(\w+)/;
const RULES = ".st-key-rules-text textarea";
const DRAFT = "roundsman-rules";

export default function mount({ data, setTriggerValue }) {
  // Streamlit cleans up only on unmounting, so each call ends the one before it.
  window.roundsmanTab?.abort();
  const listening = (window.roundsmanTab = new AbortController());
  const listen = (type, handle) =>
    document.addEventListener(type, handle, { capture: true, signal: listening.signal });

  // Keep the session's name in the address. `st.query_params` would add an entry to the browser's
  // history at every page, and so trap the Back button.
  const keepAddress = () => {
    const url = new URL(location.href);
    if (url.searchParams.get(data.parameter) === data.address) return;
    url.searchParams.set(data.parameter, data.address);
    history.replaceState(history.state, "", url);
  };

  // Streamlit stores the theme under the path that the tab was loaded at. Give it to every page.
  const themeKey = (url) => `stActiveTheme-${new URL(url, location.href).pathname}-v2`;
  const loadedAt = performance.getEntriesByType("navigation")[0].name;
  let theme = null;
  const shareTheme = () => {
    const chosen = localStorage.getItem(themeKey(loadedAt));
    if (chosen === null || chosen === theme) return;
    theme = chosen;
    for (const path of data.paths) localStorage.setItem(themeKey(`./${path}`), theme);
  };

  // Rule lines reach the server only when their box is left. Until then the tab keeps them, with
  // the applied text that they started from, and types them again after a reload.
  listen("input", ({ target }) => {
    if (target.matches(RULES)) sessionStorage.setItem(DRAFT, JSON.stringify([data.rules, target.value]));
  });
  const restoreDraft = () => {
    const [applied, draft] = JSON.parse(sessionStorage.getItem(DRAFT)) ?? [];
    const editor = document.querySelector(RULES);
    if (applied !== data.rules) sessionStorage.removeItem(DRAFT);
    else if (editor?.checkVisibility() && editor.value === applied && draft !== applied) {
      editor.focus();
      Object.getOwnPropertyDescriptor(HTMLTextAreaElement.prototype, "value").set.call(editor, draft);
      editor.dispatchEvent(new Event("input", { bubbles: true }));
    }
  };

  const keepUp = () => [keepAddress, shareTheme, restoreDraft].forEach((task) => task());
  keepUp();
  const timer = setInterval(keepUp, 100);
  listening.signal.addEventListener("abort", () => clearInterval(timer));

  // A value that is typed over itself is no change to Streamlit, but it is now the user's own.
  let box = null, before = null, typed = false;
  listen("focusin", ({ target }) => ([box, before, typed] = [target, target.value, false]));
  listen("input", ({ target }) => (typed ||= target === box));
  const finish = ({ target, type, key }) => {
    if (target !== box || !typed || (type === "keydown" && key !== "Enter")) return;
    const name = box.closest('[class*="st-key-setting-"]')?.className.match(SETTING)?.[1];
    if (name && box.value === before) setTriggerValue("retyped", name);
    [before, typed] = [box.value, false];
  };
  listen("keydown", finish);
  listen("focusout", finish);

  // One finger on a figure scrolls the page, unless it holds the lasso. Two move the figure.
  listen("touchstart", (event) => {
    const mode = event.target.closest?.(".js-plotly-plot")?._fullLayout?.dragmode;
    if (mode && mode !== "lasso" && mode !== "select" && event.touches.length === 1)
      event.stopPropagation();
  });

  // Plotly selects the point that was hovered last, and a finger hovers over nothing.
  listen("pointerdown", ({ pointerType, target, clientX, clientY }) => {
    if (pointerType === "touch" && target.closest?.(".js-plotly-plot"))
      target.dispatchEvent(new MouseEvent("mousemove", { clientX, clientY, bubbles: true }));
  });

  return () => listening.abort();
}
