// One trial: a fixation cross, the item, and a timed response.

import { sleep } from "./api.js";
import { formatOf } from "./formats.js";
import { draw } from "./stimulus.js";

/**
 * @typedef {object} Answer
 * @property {number} position
 * @property {number} visit
 * @property {number} [place]  of the option that was picked
 * @property {string} [text]  as typed
 * @property {number} [first_key_ms]
 * @property {boolean} [pasted]
 * @property {number} rt_ms  from onset to the key event's own timestamp
 * @property {"presented" | "refresh"} onset  as the browser reported it, or as estimated
 * @property {string} key
 * @property {string} code
 * @property {number} hidden_ms  how long the item was out of sight, or another window had the keyboard
 * @property {boolean} seen_before
 * @property {boolean} scripted  the key event came from a script
 * @property {boolean} copied  text was copied during the trial
 */

const FRAME_MS = 1000 / 60;
const REPORTS_PAINTS = PerformanceObserver.supportedEntryTypes.includes("element");
const PAINT_REPORT_WAIT_MS = 500;

/**
 * @param {import("./stimulus.js").Trial} trial
 * @param {{keys: string[], fixation_ms: number}} settings
 * @returns {Promise<Omit<Answer, "seen_before" | "visit">>}
 */
export async function runTrial(trial, { keys, fixation_ms }) {
  const stage = document.getElementById("stage");
  const stimulus = draw(trial);
  stimulus.dataset.position = trial.position;
  const painted = paintTime(stimulus);

  const refresh = await afterFixation(stage, fixation_ms, () => {
    stage.replaceChildren(stimulus);
    stimulus.querySelector("input")?.focus({ preventScroll: true });
  });
  const stopWatching = watchAttention();
  let presented;
  const onset = async () => (presented ??= await painted()) ?? refresh;
  const { press, ...response } = await formatOf(trial).read(stimulus, onset, keys);

  return {
    position: trial.position,
    ...response,
    rt_ms: press.timeStamp - (presented ?? refresh),
    onset: presented === undefined ? "refresh" : "presented",
    key: press.key.slice(0, 32),
    code: press.code.slice(0, 32),
    scripted: !press.isTrusted,
    ...stopWatching(),
  };
}

/**
 * Shows the cross, and calls `insert` inside the animation frame nearest to its end.
 * @returns {Promise<number>} the screen's first refresh after that, which is when it can show
 */
function afterFixation(stage, duration, insert) {
  const cross = document.createElement("div");
  cross.className = "fixation";
  stage.replaceChildren(cross);
  // Too slight to see. Firefox's compositor dozes off on a still page, and then keeps no beat.
  if (!REPORTS_PAINTS) cross.animate({ opacity: [1, 0.99] }, 2 * duration);
  return new Promise((resolve) => {
    let start;
    let last = -Infinity;
    let period = FRAME_MS; // or less on a faster screen. A longer gap is a skipped frame
    requestAnimationFrame(function frame(time) {
      start ??= time;
      if (time > last) period = Math.min(period, time - last);
      last = time;
      if (time - start < duration - FRAME_MS / 2) return requestAnimationFrame(frame);
      insert();
      resolve(time + period * (1 + Math.floor((performance.now() - time) / period)));
    });
  });
}

/**
 * Listens for Element Timing's report of when the stimulus reached the screen.
 * @returns {() => Promise<number | undefined>} gives that time, waiting briefly if it is still due
 */
function paintTime(stimulus) {
  if (!REPORTS_PAINTS) return async () => undefined;
  const reported = new Promise((resolve) => {
    new PerformanceObserver((entries, observer) => {
      const entry = entries.getEntries().find(({ element }) => stimulus.contains(element));
      if (!entry) return;
      observer.disconnect();
      resolve(entry.renderTime || undefined);
    }).observe({ type: "element" });
  });
  return () => Promise.race([reported, sleep(PAINT_REPORT_WAIT_MS)]);
}

/**
 * Notes copying, and time with the tab hidden, another window in use, or a dialog over the item.
 * @returns {() => {hidden_ms: number, copied: boolean}} stops, and reports
 */
function watchAttention() {
  const seen = { hidden_ms: 0, copied: false };
  let hiddenSince = null;
  const update = () => {
    const now = performance.now();
    if (hiddenSince !== null) seen.hidden_ms += now - hiddenSince;
    const away = document.hidden || !document.hasFocus() || document.querySelector("dialog[open]");
    hiddenSince = away ? now : null;
  };
  const watching = new AbortController();
  const options = { signal: watching.signal, capture: true };
  document.addEventListener("visibilitychange", update, options);
  for (const event of ["blur", "focus"]) addEventListener(event, update, { signal: watching.signal });
  document.addEventListener("copy", () => (seen.copied = true), options);
  const dialogs = new MutationObserver(update);
  for (const dialog of document.querySelectorAll("dialog")) {
    dialogs.observe(dialog, { attributeFilter: ["open"] });
  }
  update();
  return () => {
    update();
    watching.abort();
    dialogs.disconnect();
    return seen;
  };
}
