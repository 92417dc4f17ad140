import { expect } from "@playwright/test";
import { card, follow, insist, test } from "./lab";

for (const cluster of ["Lab", "local"]) {
  test(`a pool on ${cluster} shows its loop, and what each worker is on`, async ({ page, lab }) => {
    if (cluster === "Lab") await lab.boot(1, 1);
    const loop = "parfor k = 1:20\n  if (k == 20)\n    y(k) = hold_on (k);\n  end\nend";
    await lab.octave("sweep", `parpool ("${cluster}", 2); disp ready\n${loop}\npause (600)`);
    await page.goto(await lab.serve());
    await expect(card(page, "Problems")).toContainText("Iteration k = 20 of the parfor loop at sweep.m:2");
    await follow(page, "Pools");
    await page.locator("td.main a").click();
    await expect(card(page, "Current loop")).toContainText(/sweep\.m:2\s*1\d of 20 iterations/);
    await expect(card(page, "Workers")).toContainText(/iteration k = 20 at hold_on\.m:\d/);
    await expect(card(page, "Workers").locator("tbody tr")).toHaveCount(2);
    await expect.poll(async () => (await lab.api("GET", "/api/v1/pools")).json.items[0].idle_seconds).toBeNull();
    lab.write("go");
    await expect(card(page, "Current loop")).toContainText("No loop is running");
    await lab.end("sweep", "SIGKILL");
    await expect(page.getByRole("main")).toContainText("it may have closed");
  });
}

test("an idle pool that blocks a job is a problem, and can be closed", async ({ page, lab }) => {
  await lab.boot(2);
  await lab.octave("idler", 'parpool ("Lab", 2); disp ready; pause (600)');
  await lab.submit("blocked", "", "true");
  await page.goto(await lab.serve());
  await expect(card(page, "Problems")).toContainText(/Job 2 is queued.*pool job 1.*idle for/);
  await follow(page, "See the pool");
  await insist(page, "Close the pool", "Close the pool");
  await expect(page.getByRole("main")).toContainText("No pool is open");
  await lab.run("wait --timeout 100 2");
});
