import { readFileSync } from "node:fs";
import { expect } from "@playwright/test";
import { card, follow, insist, press, row, test } from "./lab";

test("a profile is made, edited, made the default, validated and deleted", async ({ page, lab }) => {
  await page.goto(await lab.serve());
  await follow(page, "Profiles");
  await press(page, "New profile");
  await page.getByLabel("Name").fill("é small");
  await page.getByLabel("Type").selectOption("Local");
  await press(page, "Create");

  const text = page.getByLabel("The profile's text");
  await text.fill('Type = "Local"\nNumWorkrs = 1\n');
  await press(page, "Save");
  await expect(page.getByRole("status")).toContainText(/small\.toml:2: .*NumWorkers/);
  await text.fill('Type = "Local"\nNumWorkers = 1 # a laptop\n');
  await press(page, "Save");
  await expect(page.getByRole("status")).toContainText("is saved");
  await page.reload();
  await expect(text).toHaveValue(/# a laptop/);

  await press(page, "Make default é small");
  await expect.poll(() => lab.run("profile default")).toBe("é small");
  await press(page, "Validate é small");
  await expect(card(page, "Stages")).toContainText(/passedSpmd1 worker expected, 1 answered/);
  await expect(page.getByLabel("Cluster")).toHaveValue("é small");
  await follow(page, "Profiles");
  await insist(page, "Delete é small", "Delete the profile");
  await expect(page.locator("td.main")).toHaveText(["local default"]);
});

test("a file from Windows is imported, and its export leaves a secret out", async ({ page, lab }) => {
  await page.goto(await lab.serve());
  await follow(page, "Profiles");
  const buffer = Buffer.from(
    '\ufeffType = "Slurm"\r\n\r\nNumWorkers = 8\r\nSubmitArguments = "--export=TOKEN=hush"\r\n',
  );
  await press(page, "Import");
  await page.getByLabel("File", { exact: true }).setInputFiles({ name: "hpc.TOML", mimeType: "text/plain", buffer });
  await press(page.getByRole("dialog"), "Import");
  const download = page.waitForEvent("download");
  await press(page, "Export hpc");
  expect(readFileSync(await (await download).path(), "utf8")).toBe('version = 1\nType = "Slurm"\nNumWorkers = 8\n');
  await expect(page.getByRole("dialog")).toContainText("SubmitArguments");
  await press(page, "Close");

  lab.write("state/profiles/hpc.toml", "Type = Slurm");
  await follow(page.getByRole("main"), "Profiles");
  await expect(row(page, "hpc")).toContainText("damaged");
  await follow(page, "hpc");
  await expect(page.getByLabel("The profile's text")).toHaveValue("Type = Slurm");
});
