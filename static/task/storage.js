/**
 * Uses local storage, which may be blocked or full. Everything is then held in memory alone.
 * @template T
 * @param {(storage: Storage) => T} use
 * @returns {T | undefined} nothing if it failed
 */
export function withStorage(use) {
  try {
    return use(localStorage);
  } catch (error) {
    console.warn(error);
  }
}
