// Checks answers against the OpenAPI description. Here, unlike in a client, an undescribed field is an error.

import { execFileSync } from "node:child_process";
import { appendFileSync } from "node:fs";
import Ajv from "ajv/dist/2020.js";

const description = JSON.parse(execFileSync("parhive", ["openapi"], { encoding: "utf8" }));
export const SUCCESSES = new URL("../../build/browser/successes", import.meta.url);

function closed(schema, isPart = false) {
  if (schema.$ref) return closed(description.components.schemas[schema.$ref.split("/").pop()], isPart);
  const copy = { ...schema };
  if (schema.items) copy.items = closed(schema.items);
  if (schema.oneOf) copy.oneOf = schema.oneOf.map((it) => closed(it));
  if (schema.allOf) copy.allOf = schema.allOf.map((it) => closed(it, true));
  if (schema.properties) {
    copy.properties = Object.fromEntries(Object.entries(schema.properties).map(([name, it]) => [name, closed(it)]));
  }
  if (!isPart && (schema.properties || schema.allOf)) copy.unevaluatedProperties = false;
  return copy;
}

export const operations = Object.entries(description.paths).flatMap(([path, methods]) =>
  Object.entries(methods).map(([method, { responses }]) => ({ method: method.toUpperCase(), path, responses })),
);

const ajv = new Ajv({ strictTypes: false, formats: { "date-time": /^\d{4}-\d\d-\d\dT[\d:.]+Z$/ } });
const checks = new Map();

export function checkAnswer(method, url, status, text) {
  const { pathname } = new URL(url);
  const matches = (it) => it.method === method && new RegExp(`^${it.path.replace(/{\w+}/g, "[^/]+")}$`).test(pathname);
  const operation = operations.find(matches);
  const fallback = status >= 400 ? description.components.responses.Refusal : undefined;
  const response = operation?.responses[status] ?? fallback;
  if (!response) throw new Error(`${method} ${pathname} gave ${status}, which is not described`);
  const schema = response.content?.["application/json"]?.schema;
  if (schema) {
    if (!checks.has(schema)) checks.set(schema, ajv.compile(closed(schema)));
    const check = checks.get(schema);
    if (!check(JSON.parse(text))) throw new Error(`${method} ${pathname}: ${JSON.stringify(check.errors)} in ${text}`);
  }
  if (status < 300) appendFileSync(SUCCESSES, `${method} ${operation.path}\n`);
}
