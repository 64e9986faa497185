/** Keeps the parts of a page that are marked `data-live` current, from fresh copies of the page. */

const EVERY_MS = 10_000;
const WHILE_WORKING_MS = 1000;

/**
 * What was served for a part, less the CSRF tokens, which differ every time.
 * @param {Element} part
 */
const served = (part) => part.innerHTML.replaceAll(/name="csrf_token" value="[^"]*"/g, "");

/** @param {Element} part */
const outcomeOf = (part) => part.querySelector("[data-outcome]")?.textContent ?? "";

/**
 * Swapping would lose what is being typed.
 * @param {Element} part
 */
const isBeingEdited = (part) =>
  [...part.querySelectorAll("input")].some(
    (input) => input.value !== input.defaultValue || input === document.activeElement,
  );

/** @param {Element} part */
const stops = (part) => [...part.querySelectorAll("a, button, summary, [tabindex]")];

/** @param {Element} stop */
const name = (stop) => stop.ariaLabel ?? (stop.querySelector("h2") ?? stop).textContent;

/**
 * Keeps the keyboard's place, and whatever the reader has unfolded or scrolled to.
 * @param {Element} part
 * @param {Element} fresh
 */
function swap(part, fresh) {
  const focused = stops(part).find((stop) => stop === document.activeElement);
  const scrolled = [...part.querySelectorAll(".scroll")].map((table) => table.scrollLeft);
  const wasWorking = part.querySelector("[data-running]") !== null;
  for (const unfolded of part.querySelectorAll("details[open][id]")) {
    if (!unfolded.closest(".next")) fresh.querySelector(`#${unfolded.id}`)?.setAttribute("open", "");
  }
  part.replaceChildren(...fresh.childNodes);
  for (const [n, table] of part.querySelectorAll(".scroll").entries()) {
    table.scrollLeft = scrolled[n] ?? 0;
  }
  const same = focused && stops(part).find((stop) => name(stop) === name(focused));
  if (same instanceof HTMLElement) same.focus({ preventScroll: true });
  if (wasWorking && outcomeOf(part)) element("announcer").textContent = outcomeOf(part);
}

/** @param {string} id */
const element = (id) => /** @type {HTMLElement} */ (document.getElementById(id));

/** @param {Map<Element, string>} parts Each, with what was last served for it. */
async function refresh(parts) {
  const reply = await fetch(location.href, { signal: AbortSignal.timeout(3 * EVERY_MS) });
  if (reply.status >= 500) throw new Error(reply.statusText);
  const page = new DOMParser().parseFromString(await reply.text(), "text/html");
  for (const [part, last] of parts) {
    const fresh = page.getElementById(part.id);
    if (!fresh) return location.reload(); // its work has ended, or the session has
    if (served(fresh) === last || isBeingEdited(part)) continue;
    parts.set(part, served(fresh));
    swap(part, fresh);
  }
}

const parts = new Map([...document.querySelectorAll("[data-live]")].map((p) => [p, served(p)]));
if (location.hash) document.querySelector("details:target")?.setAttribute("open", "");
while (parts.size) {
  const wait = document.querySelector("[data-running]") ? WHILE_WORKING_MS : EVERY_MS;
  await new Promise((resolve) => setTimeout(resolve, wait));
  if (document.hidden) continue;
  element("stale").hidden = await refresh(parts).then(
    () => true,
    () => false,
  );
}
