// Times each view in Chromium at 1,000 and at 10,000 skills, and prints the ratios.

import { test } from "node:test";
import type { Page } from "playwright-core";
import { openSite, skillMd } from "./site";

const SIZES = [1_000, 10_000];
const ROUNDS = 5;
const SKILL = "#/skill?layer=mine&key=skill-0";

interface View {
  name: string;
  hash: string;
  /** A field, and what is entered in it. */
  enter?: [selector: string, text: string];
  /** The view is done once this matches. */
  shows: string;
}

const ROW = ".skill-table a";
const VIEWS: View[] = [
  { name: "Skills", hash: "#/skills", shows: ROW },
  { name: "One layer's skills", hash: "#/skills?layer=team", shows: ROW },
  {
    name: "Search",
    hash: "#/skills",
    enter: [".skills:has(table) input", "about skill-777"],
    shows: `${ROW}[href$=skill-777]`,
  },
  { name: "Overrides", hash: "#/overrides", shows: ".list .chain" },
  { name: "Problems", hash: "#/problems", shows: ".list .facts" },
  { name: "Try a request", hash: "#/try", enter: ["textarea", "spreadsheets"], shows: ".trial pre" },
  { name: "A skill's files", hash: SKILL, shows: ".cm-line" },
  { name: "A skill's changes", hash: `${SKILL}&tab=changes`, shows: ".comparison" },
  { name: "A skill's history", hash: `${SKILL}&tab=history`, shows: ".empty" },
];

/** A tenth of the skills are overridden, and a twentieth more do not load. */
function filesOf(skills: number): Record<string, string> {
  const files: Record<string, string> = {};
  const about = "Reads spreadsheets, checks their sums and writes a short report. ".repeat(4);
  for (let at = 0; at < skills; at++) {
    const name = `skill-${at}`;
    files[`team/${name}/SKILL.md`] = skillMd(name).replace("All about", `${about}All about`);
    if (at % 10 === 0) files[`mine/${name}/SKILL.md`] = skillMd(name, "Do it my way.");
    if (at % 20 === 0) files[`vendor/broken-${at}/SKILL.md`] = "No front matter.";
  }
  return files;
}

/** The page's clock at the first frame after the selector matches. */
const shown = (page: Page, selector: string): Promise<number> =>
  page.evaluate(async (selector) => {
    while (!document.querySelector(selector)) await new Promise(requestAnimationFrame);
    await new Promise(requestAnimationFrame);
    return performance.now();
  }, selector);

/** Milliseconds from a new page load, or for what is entered, from the first key. */
async function time(page: Page, { hash, enter, shows }: View): Promise<number> {
  await page.evaluate((hash) => history.replaceState(null, "", hash), hash);
  await page.reload({ waitUntil: "commit" });
  const loaded = await shown(page, enter?.[0] ?? shows);
  if (!enter) return loaded;
  await page.locator(enter[0]).fill(enter[1]);
  await page.keyboard.press("Enter");
  return (await shown(page, shows)) - loaded;
}

const median = (values: number[]) => values.sort((a, b) => a - b)[values.length >> 1] ?? Number.NaN;

test("the console's views", { timeout: 600_000 }, async (t) => {
  const sites = [];
  for (const skills of SIZES) sites.push(await openSite(t, { files: filesOf(skills) }));
  console.log(`| View | ${SIZES.map((it) => `${it} skills`).join(" | ")} | Ratio |\n|---|---|---|---|`);
  for (const view of VIEWS) {
    const times: number[][] = sites.map(() => []);
    for (let round = 0; round < ROUNDS; round++) {
      for (const [at, { page }] of sites.entries()) times[at]?.push(await time(page, view));
    }
    const [small = 0, large = 0] = times.map(median);
    const ratio = (large / small).toFixed(1);
    console.log(`| ${view.name} | ${small.toFixed(0)} ms | ${large.toFixed(0)} ms | ${ratio} |`);
  }
});
