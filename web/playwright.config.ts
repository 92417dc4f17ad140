// `make test TESTS=browser` runs this with the package under test on the PATH.

import { execFileSync } from "node:child_process";
import { tmpdir } from "node:os";
import { defineConfig } from "@playwright/test";

const executablePath = execFileSync("sh", ["-c", "command -v chromium"], { encoding: "utf8" }).trim();

export default defineConfig({
  testDir: "tests",
  outputDir: "../build/browser",
  reporter: "list",
  forbidOnly: true,
  workers: 2,
  timeout: 240_000,
  expect: { timeout: 60_000 },
  projects: [
    { name: "page", testIgnore: "coverage.spec.ts", fullyParallel: true },
    { name: "coverage", testMatch: "coverage.spec.ts", dependencies: ["page"] },
  ],
  use: {
    actionTimeout: 60_000,
    launchOptions: {
      executablePath,
      args: ["--disable-gpu", "--disable-quic"],
      env: { ...process.env, HOME: tmpdir() },
    },
  },
});
