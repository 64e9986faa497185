// A typed answer, timed to its first key and to Enter.

import { isPlainPress, nextPress } from "./keys.js";
import { byId, copyOf, show } from "./screens.js";

/** @typedef {import("./formats.js").Format} Format */

// What Safari gives to the Enter that ends an input method's composition, in place of `isComposing`.
const IME_KEY_CODE = 229;

/** @type {Format["draw"]} */
export function draw(trial, stimulus) {
  stimulus.querySelector(".text").setAttribute("elementtiming", "stimulus");
  stimulus.append(copyOf("typed-template"));
}

/** @type {Format["read"]} */
export async function read(stimulus, onset) {
  const input = stimulus.querySelector("input");
  const starts = [];
  let pasted = false;
  input.addEventListener("keydown", (event) => {
    // A key that is still held from before must not write here.
    if (event.repeat && !input.value) event.preventDefault();
    else if (writes(event)) starts.push(event.timeStamp);
  });
  input.addEventListener("input", (event) => {
    if (input.value.trim()) starts.push(event.timeStamp); // pasting and dictation have no key
    pasted ||= /^insertFrom(Paste|Drop)/.test(event.inputType);
  });

  const { press, text } = await nextEntry(input, async (event) => event.timeStamp > (await onset()));
  input.readOnly = true;
  input.blur();
  const start = await onset();
  const first = Math.min(press.timeStamp, ...starts.filter((time) => time > start));
  return { press, text, first_key_ms: first - start, pasted };
}

/**
 * The server alone scores, so an answer that differs from those accepted is never called wrong.
 * @type {Format["feedback"]}
 */
export function feedback({ solution }, { text }) {
  if (solution.includes(text.trim())) return byId("feedback-right");
  const line = byId("feedback-typed");
  line.querySelector("bdi").textContent = solution[0];
  return line;
}

/** @type {Format["checkKeyboard"]} */
export async function checkKeyboard() {
  const screen = await show("typing-check");
  const input = screen.querySelector("input");
  const folded = (text) => text.normalize("NFKC").toLowerCase().replace(/[\s"“”]/g, "");
  input.focus();
  await nextEntry(input, () => {
    input.select();
    return folded(input.value) === folded(screen.dataset.word);
  });
}

/**
 * Waits for an Enter that hands in some text and passes `wanted`.
 * @param {HTMLInputElement} input
 * @param {(event: KeyboardEvent) => boolean | Promise<boolean>} wanted
 * @returns {Promise<{press: KeyboardEvent, text: string}>}
 */
async function nextEntry(input, wanted) {
  // After a stray click or a dialog, typing must still reach the box.
  const refocus = (event) => writes(event) && !event.target.closest?.("button") && input.focus();
  addEventListener("keydown", refocus, true);
  let text;
  const press = await nextPress(async (event) => {
    const typed = input.value.toWellFormed?.() ?? input.value;
    const composing = event.isComposing || event.keyCode === IME_KEY_CODE;
    const entered = event.key === "Enter" && !composing && isPlainPress(event);
    if (!entered || event.target.closest?.("button") || !typed.trim()) return false;
    if (!(await wanted(event))) return false;
    text ??= typed;
    return true;
  });
  removeEventListener("keydown", refocus, true);
  return { press, text };
}

/** Whether a key starts a character: its own, an accent, or one in an input method. */
function writes({ key, keyCode, ctrlKey, metaKey, altKey }) {
  const shortcut = metaKey || (ctrlKey && !altKey); // Windows reports AltGr as Ctrl and Alt
  return !shortcut && (/^\S$/u.test(key) || key === "Dead" || keyCode === IME_KEY_CODE);
}
