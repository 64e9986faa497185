// A typed answer, timed to its first key and to Enter.

import { directionOf } from "./direction.js";
import { isPlainPress, nextPress } from "./keys.js";
import { byId, copyOf, hasEnded, show, wellFormed } from "./screens.js";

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

  const { press, text } = await nextEntry(input, async (event, typed) => {
    if (event.timeStamp <= (await onset())) return false;
    return accepted(Boolean(typed.trim()), input, byId("answer-empty"));
  });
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
  const answer = line.querySelector("bdi");
  answer.textContent = solution[0];
  answer.dir = directionOf(solution[0]) ?? "ltr";
  return line;
}

/** @type {Format["checkKeyboard"]} */
export async function checkKeyboard() {
  const screen = await show("typing-check");
  const input = screen.querySelector("input");
  const folded = (text) => text.normalize("NFKC").toLowerCase().replace(/[\s"“”]/g, "");
  input.focus();
  await nextEntry(input, (event, typed) => {
    input.select();
    return accepted(folded(typed) === folded(screen.dataset.word), input, byId("typing-wrong"));
  });
}

/** Shows why an entry is not accepted, until they type again. */
function accepted(isAccepted, input, hint) {
  hint.hidden = isAccepted;
  input.oninput = () => (hint.hidden = true);
  return isAccepted;
}

/**
 * Waits for an Enter that passes `wanted`.
 * @param {HTMLInputElement} input
 * @param {(event: KeyboardEvent, typed: string) => boolean | Promise<boolean>} wanted
 * @returns {Promise<{press: KeyboardEvent, text: string}>}
 */
async function nextEntry(input, wanted) {
  // After a stray click or Tab, the box still has the keyboard. Shift+Tab leaves it on purpose.
  const keepFocus = (event) => {
    if (hasEnded() || event.target.closest?.("button, dialog") || leavesTheBoxAlone(event)) return;
    if (event.key === "Tab") event.preventDefault();
    input.focus({ preventScroll: true });
  };
  addEventListener("keydown", keepFocus, true);
  let text;
  const press = await nextPress(async (event) => {
    const typed = wellFormed(input.value);
    const composing = event.isComposing || event.keyCode === IME_KEY_CODE;
    const entered = event.key === "Enter" && !composing && isPlainPress(event);
    if (!entered || event.target.closest?.("button") || !(await wanted(event, typed))) return false;
    text ??= typed;
    return true;
  });
  removeEventListener("keydown", keepFocus, true);
  return { press, text };
}

/** Whether a key is a modifier on its own, copies what is selected, or is Shift+Tab. */
function leavesTheBoxAlone({ key, ctrlKey, metaKey, shiftKey }) {
  if (key === "Tab") return shiftKey;
  return ["Shift", "Control", "Alt", "Meta"].includes(key) || ((ctrlKey || metaKey) && key === "c");
}

/** Whether a key starts a character: its own, an accent, or one in an input method. */
function writes({ key, keyCode, ctrlKey, metaKey, altKey }) {
  const shortcut = metaKey || (ctrlKey && !altKey); // Windows reports AltGr as Ctrl and Alt
  return !shortcut && (/^\S$/u.test(key) || key === "Dead" || keyCode === IME_KEY_CODE);
}
