// Someone who came by a link is known by a random token that their browser keeps, since the id in
// such a link can be guessed. The server sees the token as the link's `browser` parameter.

import { never, settings } from "./screens.js";
import { withStorage } from "./storage.js";

const { visitor, link } = settings;

/** Whether participants have no ids, and so may follow one another in this browser. */
export const isSharedComputer = Boolean(visitor && !visitor.has_id);

/** @returns {Record<string, string>} with the token of another tab, if it has begun with this id */
export function currentLink() {
  return visitor?.has_id ? { ...link, browser: keptToken() ?? link.browser } : link;
}

/** Keeps the token before the server hears of it, so that a lost reply locks nobody out. */
export function rememberBrowser() {
  if (!visitor) return;
  const { browser } = currentLink();
  withStorage((storage) => storage.setItem(visitor.storage_name, browser));
  if (keptToken() !== browser) history.replaceState(null, "", addressWith(browser));
}

export function forgetBrowser() {
  if (keptToken() !== link.browser) return; // it is another tab's
  withStorage((storage) => storage.removeItem(visitor.storage_name));
}

export function startAnew() {
  forgetBrowser();
  location.replace(addressWith(null));
}

function keptToken() {
  return withStorage((storage) => storage.getItem(visitor.storage_name));
}

function addressWith(token) {
  const address = new URL(location);
  address.hash = ""; // with one, going to the same address would not load the page again
  if (token) address.searchParams.set("browser", token);
  else address.searchParams.delete("browser");
  return address;
}

const kept = visitor && keptToken();
if (kept) {
  if (kept !== new URL(location).searchParams.get("browser")) {
    location.replace(addressWith(kept));
    await never();
  }
  history.replaceState(null, "", addressWith(null)); // a copied address must not carry the token
}
