/** Small comforts for forms. The server checks everything again, and every page works without. */

const PREVIEW_AFTER_MS = 300;
const DOUBLE_CLICK_MS = 3000;
const COPIED_MS = 2000;

let lastSent = -Infinity;
document.addEventListener("submit", (event) => {
  if (event.submitter?.hasAttribute("formtarget")) return;
  if (event.timeStamp - lastSent < DOUBLE_CLICK_MS) return event.preventDefault();
  lastSent = event.timeStamp;
});
addEventListener("pageshow", () => (lastSent = -Infinity));

// A file that is too large is refused before the wait for its upload.
document.addEventListener("change", ({ target }) => {
  if (!(target instanceof HTMLInputElement && target.files)) return;
  const most = Number(target.form?.dataset.maxBytes);
  const isTooLarge = [...target.files].some((file) => file.size > most);
  target.setCustomValidity(isTooLarge ? `This is over the limit of ${most / 2 ** 20} MB.` : "");
  if (isTooLarge) target.reportValidity();
});

document.addEventListener("click", async ({ target }) => {
  if (!(target instanceof HTMLElement && target.matches("[data-copy]"))) return;
  const text = /** @type {Element} */ (target.previousElementSibling);
  try {
    await navigator.clipboard.writeText(text.textContent ?? "");
    target.textContent = "Copied";
  } catch {
    getSelection()?.selectAllChildren(text); // the browser refused, as it does without HTTPS
    target.textContent = "Press Ctrl+C";
  }
  setTimeout(() => (target.textContent = "Copy"), COPIED_MS);
});

// The browser's own Back keeps what was typed.
for (const link of document.querySelectorAll("a[data-back]")) {
  link.addEventListener("click", (event) => {
    if (history.length < 2) return;
    event.preventDefault();
    history.back();
  });
}

/**
 * Shows what is typed as participants would see it.
 * @param {HTMLFormElement} form
 * @param {string} address
 * @param {HTMLElement} pane
 */
function followTyping(form, address, pane) {
  let latest = 0;
  async function show() {
    const mine = ++latest;
    await new Promise((resolve) => setTimeout(resolve, PREVIEW_AFTER_MS));
    if (mine !== latest) return;
    const body = new FormData(form);
    body.delete("password");
    const reply = await fetch(address, { method: "POST", body }).catch(() => null);
    const html = reply?.ok && !reply.redirected ? await reply.text() : "There is no preview now.";
    if (mine === latest) pane.innerHTML = html; // escaped by the server
  }
  form.addEventListener("input", show);
  if (form.querySelector("[data-unsaved]:not([hidden])")) show();
}

const editor = document.querySelector("[data-preview]");
if (editor instanceof HTMLElement) {
  const [form, pane] = [editor.querySelector("form"), document.getElementById("preview")];
  if (form && pane) followTyping(form, String(editor.dataset.preview), pane);
}
