// Calls of /api/v1, with the types that are generated from its OpenAPI description.

import { address } from "./address.js";

/** @import { components, paths } from "../generated/api.js" */
/** @import { Words } from "./address.js" */

/** @typedef {components["schemas"]} Schemas */

/** @typedef {"get" | "post" | "put" | "delete"} Method */
/**
 * @template {Method} M
 * @typedef {{
 *   [P in keyof paths]: paths[P] extends Record<M, object> ? (P extends `/api/v1${infer Rest}` ? Rest : never) : never
 * }[keyof paths]} Route
 */
/**
 * @template {Method} M
 * @template {string} R
 * @typedef {paths[`/api/v1${R}` & keyof paths][M] extends {
 *   responses: { 200: { content: { "application/json": infer Body } } }
 * } ? Body : undefined} Answer
 */

const TIMEOUT_MS = 60_000;

export class Refusal extends Error {
  /**
   * @param {number} status 0 if the server has not answered.
   * @param {string} message
   */
  constructor(status, message) {
    super(message);
    this.status = status;
  }
}

/**
 * Moves the token from the address to local storage, so that a copied link holds no password.
 * @type {() => void}
 */
export function takeToken() {
  const token = new URLSearchParams(location.hash.slice(1)).get("token");
  if (token === null) return;
  localStorage.setItem("token", token);
  history.replaceState(null, "", location.pathname + location.search);
}

/**
 * Calls the API. `words` fill the route's placeholders, and the rest become its query.
 * @template {Method} M
 * @template {Route<M>} R
 * @param {M} method
 * @param {R} route
 * @param {Words} [words]
 * @param {object} [body]
 * @returns {Promise<Answer<M, R>>}
 */
export async function call(method, route, words = {}, body) {
  const query = { ...words };
  const path = route.replace(/{(\w+)}/g, (_, /** @type {string} */ name) => {
    delete query[name];
    return encodeURIComponent(words[name] ?? "");
  });
  const headers = {
    Authorization: `Bearer ${localStorage.getItem("token") ?? ""}`,
    "Content-Type": "application/json",
  };
  const request = {
    method: method.toUpperCase(),
    headers,
    body: JSON.stringify(body),
    signal: AbortSignal.timeout(TIMEOUT_MS),
  };
  /** @type {Response} */
  let response;
  /** @type {unknown} */
  let answer;
  try {
    response = await fetch(address(`/api/v1${path}`, query), request);
    answer = response.status === 204 ? undefined : await response.json();
  } catch {
    throw new Refusal(0, "The Admin Center does not answer. If it has ended, run parhive admin again.");
  }
  if (!response.ok) throw new Refusal(response.status, /** @type {Schemas["Error"]} */ (answer).message);
  return /** @type {Answer<M, R>} */ (answer);
}

/** @type {<R extends Route<"get">>(route: R, words?: Words) => Promise<Answer<"get", R>>} */
export function get(route, words = {}) {
  return call("get", route, words);
}
