// Which way a text runs. `dir="auto"` goes by the first letter alone, which may be a Latin name's.

const RIGHT_TO_LEFT = /[\p{sc=Arabic}\p{sc=Hebrew}\p{sc=Syriac}\p{sc=Thaana}\p{sc=Nko}\p{sc=Adlam}]/u;

/**
 * @param {string} text
 * @returns {"ltr" | "rtl" | undefined} that of most of its words, or on a tie the first one's
 */
export function directionOf(text) {
  const words = text.match(/\p{L}[\p{L}\p{M}]*/gu);
  if (!words) return undefined;
  const votes = words.map((word) => (RIGHT_TO_LEFT.test(word) ? 1 : -1));
  return (votes.reduce((sum, vote) => sum + vote) || votes[0]) > 0 ? "rtl" : "ltr";
}

/**
 * Gives each paragraph its own direction. A bare sum runs from the left in every language.
 * @param {ParentNode} root
 */
export function directParagraphs(root) {
  for (const part of root.querySelectorAll("h1, h2, h3, p, ul, ol, fieldset, label[for]")) {
    part.dir ||= directionOf(part.textContent) ?? "ltr";
  }
}
