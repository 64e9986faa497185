// Which place a key press means, on any keyboard layout.

const LATIN_LETTER = /^\p{Script=Latin}$/u;

/**
 * The letter that was typed decides, so that Q is the key marked Q on AZERTY too. The physical key
 * does where a layout types no Latin letter (Cyrillic, Korean, Greek), and for digits, which some
 * layouts give only with Shift.
 * @param {KeyboardEvent} event
 * @param {string[]} keys
 * @returns {number | undefined}
 */
export function placeOf(event, keys) {
  if (!isPlainPress(event)) return undefined;
  const [, digit, letter] = event.code.match(/^(?:(?:Digit|Numpad)(\d)|Key(\w))$/) ?? [];
  const physical = digit ?? (LATIN_LETTER.test(event.key) ? undefined : letter);
  return [event.key, physical]
    .map((name) => keys.findIndex((key) => key.toUpperCase() === name?.toUpperCase()))
    .find((place) => place >= 0);
}

/**
 * Whether this is a new press meant for the page: not a held key, a shortcut, or one in a dialog.
 * @param {KeyboardEvent} event
 * @returns {boolean}
 */
export function isPlainPress(event) {
  const chord = event.ctrlKey || event.metaKey || event.altKey;
  return !event.repeat && !chord && !document.querySelector("dialog[open]");
}

/**
 * The first key press from now on that passes `wanted`.
 * @param {(event: KeyboardEvent) => boolean | Promise<boolean>} wanted
 * @returns {Promise<KeyboardEvent>}
 */
export function nextPress(wanted) {
  return new Promise((resolve) => {
    const listener = async (event) => {
      if (!(await wanted(event))) return;
      removeEventListener("keydown", listener);
      resolve(event);
    };
    addEventListener("keydown", listener);
  });
}

/**
 * Pauses end on the space bar, so that a stray answer key can't skip them.
 * @returns {Promise<KeyboardEvent>}
 */
export function spaceBar() {
  return nextPress((event) => {
    const wanted = event.code === "Space" && isPlainPress(event) && !event.target.closest?.("button");
    if (wanted) event.preventDefault();
    return wanted;
  });
}
