// The address holds the whole state of a view: its path, its cluster, its filters and its page.

/** @typedef {Record<string, string | number | null | undefined>} Words */

/** @type {(name: string) => string} */
export function option(name) {
  return new URLSearchParams(location.search).get(name) ?? "";
}

/**
 * Builds an address. It keeps the current cluster, unless `words` names another.
 * @type {(path: string, words?: Words) => string}
 */
export function address(path, words = {}) {
  const given = Object.entries({ cluster: option("cluster"), ...words }).filter(([, it]) => it != null && it !== "");
  const query = new URLSearchParams(given.map(([name, it]) => [name, String(it)])).toString();
  return query ? `${path}?${query}` : path;
}

/** @type {(words: Words) => string} */
export function amended(words) {
  return address(location.pathname, { ...Object.fromEntries(new URLSearchParams(location.search)), ...words });
}

/** @type {() => void} */
export function refresh() {
  dispatchEvent(new Event("popstate"));
}

/** @type {(to: string) => void} */
export function go(to) {
  history.pushState(null, "", to);
  refresh();
}

/**
 * Changes the query without a new entry in the browser's history, as suits typing.
 * @type {(words: Words) => void}
 */
export function filter(words) {
  history.replaceState(null, "", amended({ offset: null, ...words }));
  refresh();
}
