/**
 * Keeps what is typed into a form until it is saved: through a change of page, Back or a sign-in.
 * The form's `version` is kept with it, so the server refuses old text once the file has changed.
 */

/** @param {HTMLFormElement} form */
function keepTyped(form) {
  const key = `unsaved ${form.dataset.keeps}`;
  const notice = /** @type {HTMLElement} */ (form.querySelector("[data-unsaved]"));
  const selector = "textarea, select, input:not([type], [hidden]), input[name=version]";
  const fields = /** @type {HTMLInputElement[]} */ ([...form.querySelectorAll(selector)]);

  /** @type {string[]} */
  const kept = JSON.parse(sessionStorage.getItem(key) ?? "[]");
  if (kept.length === fields.length) {
    for (const [n, field] of fields.entries()) field.value = kept[n];
    notice.hidden = false;
    form.closest("details")?.setAttribute("open", "");
  }
  form.addEventListener("input", () => {
    sessionStorage.setItem(key, JSON.stringify(fields.map((field) => field.value)));
  });
  notice.querySelector("a")?.addEventListener("click", () => sessionStorage.removeItem(key));
}

for (const saved of document.querySelectorAll("[data-saved]")) {
  sessionStorage.removeItem(`unsaved ${saved.getAttribute("data-saved")}`);
}
for (const form of document.querySelectorAll("form[data-keeps]")) {
  keepTyped(/** @type {HTMLFormElement} */ (form));
}
