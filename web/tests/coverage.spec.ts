import { readFileSync } from "node:fs";
import { expect, test } from "@playwright/test";
import { operations, SUCCESSES } from "./description";

test("the other tests have had a good answer from every operation", () => {
  const answered = new Set(readFileSync(SUCCESSES, "utf8").split("\n"));
  expect(operations.map((it) => `${it.method} ${it.path}`).filter((it) => !answered.has(it))).toEqual([]);
});
