// The page is a set of sections, of which one shows at a time.

let ended = false;

/** @returns {Promise<never>} what a step of the flow waits on once the flow has been cut short */
export const never = () => new Promise(() => {});

/**
 * @param {string} id
 * @returns {HTMLElement}
 */
export const byId = (id) => document.getElementById(id);

/** What the server has put in the page for its scripts. */
export const settings = JSON.parse(byId("settings").textContent);

/**
 * @param {string} template  its id
 * @returns {HTMLElement}
 */
export const copyOf = (template) => byId(template).content.firstElementChild.cloneNode(true);

/**
 * Shows a screen. After `end`, the caller waits for ever instead, which stops the flow.
 * @param {string} id
 * @returns {Promise<HTMLElement>}
 */
export function show(id) {
  return ended ? never() : Promise.resolve(reveal(id));
}

/**
 * Stops the flow wherever it is, and shows a screen.
 * @param {string} id
 * @returns {HTMLElement}
 */
export function end(id) {
  ended = true;
  byId("withdraw").hidden = true;
  for (const dialog of document.querySelectorAll("dialog")) dialog.close();
  return reveal(id);
}

/** @returns {boolean} */
export const hasEnded = () => ended;

/**
 * @param {HTMLElement} screen
 * @returns {Promise<string>} the value of the next button that is clicked there
 */
export function nextClick(screen) {
  return new Promise((resolve) => {
    screen.onclick = ({ target }) => {
      if (target.matches("button")) resolve(target.value);
    };
  });
}

/**
 * @param {HTMLFormElement} form
 * @returns {Promise<void>} settles when it is next handed in with valid answers
 */
export function nextSubmit(form) {
  return new Promise((resolve) => {
    form.onsubmit = (event) => resolve(event.preventDefault());
  });
}

/**
 * @param {string} text  as typed, where a length limit may have cut an emoji in half
 * @returns {string} text that the server can read
 */
export const wellFormed = (text) => text.toWellFormed?.() ?? text;

/**
 * Waits for a request, and says so if that takes a while.
 * @template T
 * @param {Promise<T>} request
 * @returns {Promise<T>}
 */
export async function patiently(request) {
  const timer = setTimeout(() => (byId("slow").hidden = false), 3000);
  try {
    return await request;
  } finally {
    clearTimeout(timer);
    byId("slow").hidden = true;
  }
}

function reveal(id) {
  const screen = byId(id);
  if (!screen.hidden) return screen;
  for (const other of document.querySelectorAll("main > section")) other.hidden = other !== screen;
  // Keys then go to the page and not to the last button, and screen readers start at the top.
  screen.tabIndex = -1;
  screen.focus({ preventScroll: true });
  scrollTo(0, 0);
  return screen;
}
