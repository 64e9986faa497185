/**
 * Sorts and filters the item table, and opens an item from a row or a point.
 * @typedef {[outcome: string, seconds: number[]]} Times
 * @typedef {[model: string, tokens: ?number, outcome: string, trace: string]} Sample
 * @typedef {{id: string, lines: [string, string][], options: string[], answer: string,
 *   attributes: [string, string][], times: Times[], samples: Sample[], tokens: ?number[]}} Item
 */

const $ = (/** @type {string} */ selector) => document.querySelector(selector);

/** @type {Item[]} */
const items = JSON.parse($("#details").textContent).map(
  ([id, lines, options, answer, attributes, times, samples, tokens]) => (
    { id, lines, options, answer, attributes, times, samples, tokens }
  ),
);
const rows = [...document.querySelectorAll("#item-table tbody tr")];
const UNKNOWN = "–";

/**
 * Strings become text nodes, so nothing from an item or a trace is ever read as markup.
 * @param {string} tag
 * @param {object} properties
 * @param {...(Node|string)} children
 */
function element(tag, properties, ...children) {
  const node = Object.assign(document.createElement(tag), properties);
  node.append(...children);
  return node;
}

/**
 * @param {string} label may be empty
 * @param {string} text
 */
function labelled(label, text, className = "") {
  const start = label && element("b", {}, `${label}: `);
  const preformatted = /^```\w*\n(.+)\n```$/s.exec(text)?.[1];
  const body = preformatted ? element("pre", { dir: "ltr" }, preformatted) : element("bdi", {}, text);
  return element("p", { className, dir: "auto" }, start, body);
}

/** The item as participants read it, with its correct answer. @param {Item} item */
function wording({ lines, options, answer, attributes }) {
  const { question, option } = $("#item").dataset;
  const shown = lines.map(([label, text]) => labelled(label, text));
  if (!lines.length && !options.length) shown.push(labelled("", "This item has no text here."));
  else if (question) shown.push(labelled("", question));
  for (const [n, text] of options.entries()) {
    const letter = String.fromCharCode("A".charCodeAt(0) + n);
    const correct = answer.split("|").includes(letter);
    const label = `${option} ${letter}${correct ? " (correct)" : ""}`;
    shown.push(labelled(label, text, correct ? "option correct" : "option"));
  }
  if (answer && !options.length) {
    shown.push(labelled("Correct answer", answer.split("|").join(" or "), "option correct"));
  }
  const about = attributes.map(([name, value]) => `${name}: ${value}`).join(" · ");
  return about ? [...shown, labelled("", about, "note")] : shown;
}

/** Participants' times on a log scale. @param {Item} item */
function strips({ times }) {
  const all = times.flatMap(([, seconds]) => seconds);
  if (!all.length) return [element("p", {}, "No trial is kept.")];
  const low = Math.log(Math.max(all.reduce((a, b) => Math.min(a, b)), 0.01) / 1.5);
  const high = Math.log(Math.max(all.reduce((a, b) => Math.max(a, b)), 0.01) * 1.5);
  const place = (s) => `left: ${(100 * (Math.log(s) - low)) / (high - low)}%`;
  const strip = (kind, name, marks) =>
    element("div", { className: `strip ${kind}` }, name, element("div", {}, ...marks));
  const dots = (values) => values.map((s) => element("i", { style: place(s), title: `${s} s` }));
  const ticks = [0.1, 1, 10, 100, 1000]
    .flatMap((power) => [power, 2 * power, 5 * power])
    .filter((s) => Math.log(s) >= low && Math.log(s) <= high)
    .map((s) => element("small", { style: place(s) }, `${s} s`));
  return [
    ...times.map(([outcome, seconds]) => {
      const name = `${outcome} (${outcome === "Mean" ? `${seconds[0]} s` : seconds.length})`;
      return strip(outcome === "Wrong" ? "wrong" : "", name, dots(seconds));
    }),
    strip("axis", element("span", {}), ticks),
  ];
}

/**
 * A reply under each condition. That of the chosen model is marked, and starts unfolded.
 * @param {Item} item
 * @param {string} [chosen]
 */
function traces({ samples }, chosen) {
  if (!samples.length) return [element("p", {}, "No model has answered it.")];
  return samples.map(([model, tokens, outcome, trace]) => {
    const length = tokens === null ? "length unknown" : `${tokens.toLocaleString("en")} tokens`;
    const line = [element("b", {}, model), ` · ${length} · ${outcome}`];
    const attributes = { className: model === chosen ? "sample chosen" : "sample" };
    if (!trace) return element("p", attributes, ...line, " · no trace is stored");
    const summary = element("summary", {}, ...line);
    return element("details", { ...attributes, open: model === chosen }, summary, element("pre", {}, trace));
  });
}

/**
 * @param {Item} item
 * @param {number} model its place among the headline conditions, or -1 for none
 */
function open(item, model) {
  $("#item-title").textContent = `Item ${item.id}`;
  $("#item-body").replaceChildren(
    ...wording(item),
    element("h4", {}, "Participants' response times"),
    ...strips(item),
    element("h4", {}, "A reply from each model and condition"),
    ...traces(item, $("#tokens-of").options[model]?.textContent),
  );
  $("#item").showModal();
}

/** Opens the item of a table's row or a figure's point. @param {Element} target */
function openAt(target) {
  const row = target.closest("[data-item]");
  if (row) open(items[row.dataset.item], $("#tokens-of").selectedIndex);
  const points = target.closest("[data-items]");
  if (!points) return;
  const [model, ...places] = points.dataset.items.split("_").map(Number);
  const item = items[places[[...points.querySelectorAll("use")].indexOf(target)]];
  if (item) open(item, model);
}

function filter() {
  const wanted = $("#find").value.trim().toLowerCase();
  for (const row of rows) {
    const { id, lines, options, attributes } = items[row.dataset.item];
    const words = [id, ...[...lines, ...attributes].map(([, text]) => text), ...options];
    const matches = words.join(" ").toLowerCase().includes(wanted);
    row.hidden = !matches || ($("#only-disputed").checked && !row.classList.contains("disputed"));
  }
  $("#shown").textContent = `${rows.filter((row) => !row.hidden).length} of ${rows.length} items`;
}

/** By the heading that is marked. Unknown values go last, whichever the direction. */
function sort() {
  const heading = $("#item-table th[aria-sort]");
  if (!heading) return;
  const sign = heading.ariaSort === "ascending" ? 1 : -1;
  const text = (row) => row.cells[heading.cellIndex].textContent;
  const number = (row) => parseFloat(text(row).replaceAll(",", "")) || 0;
  const { compare } = new Intl.Collator("en", { numeric: true });
  const order = heading.classList.contains("text")
    ? (a, b) => compare(text(a), text(b))
    : (a, b) => number(a) - number(b);
  rows.sort((a, b) => (text(a) === UNKNOWN) - (text(b) === UNKNOWN) || sign * order(a, b));
  $("#item-table tbody").append(...rows);
}

function showTokens() {
  const { selectedIndex, value } = $("#tokens-of");
  for (const row of rows) {
    const tokens = items[row.dataset.item].tokens[selectedIndex];
    row.lastElementChild.textContent = tokens?.toLocaleString("en") ?? UNKNOWN;
  }
  $("#whose-tokens").textContent = ` of ${value}`;
  sort();
}

if (rows.length) {
  document.addEventListener("click", ({ target }) => {
    const heading = target.closest("#item-table th");
    if (heading) {
      const next = heading.ariaSort === "ascending" ? "descending" : "ascending";
      for (const cell of heading.parentElement.cells) cell.ariaSort = cell === heading ? next : null;
      sort();
    }
    openAt(target);
  });
  $("#find").addEventListener("input", filter);
  $("#only-disputed").addEventListener("change", filter);
  $("#tokens-of").addEventListener("change", showTokens);
  filter();
}

// Paper has no folds.
addEventListener("beforeprint", () => {
  const folded = document.querySelectorAll("details.table:not([open])");
  const setOpen = (state) => folded.forEach((table) => { table.open = state; });
  setOpen(true);
  addEventListener("afterprint", () => setOpen(false), { once: true });
});
