// The frame: navigation, banners, and which page an address shows.

import { askForKey, fleet } from "./api.js";
import { h, icon, replace } from "./dom.js";
import { count, number } from "./format.js";
import { notice } from "./forms.js";
import { alertsPage } from "./page-alerts.js";
import { fleetPage } from "./page-fleet.js";
import { importPage } from "./page-import.js";
import { inrushPage } from "./page-inrush.js";
import { modelsPage } from "./page-models.js";
import { planPage } from "./page-plan.js";
import { reportPage } from "./page-report.js";
import { unitPage } from "./page-unit.js";
import { empty, region } from "./widgets.js";

const PAGES = {
  fleet: ["Fleet", fleetPage],
  alerts: ["Alerts", alertsPage],
  plan: ["Plan", planPage],
  import: ["Import", importPage],
  inrush: ["Inrush", inrushPage],
  models: ["Models", modelsPage],
  report: ["Report", reportPage],
};
const REFRESH_MS = 60_000;
const main = document.getElementById("main");
const badge = h("span", { class: "badge" });
const links = Object.entries(PAGES).map(([name, [label]]) =>
  h("a", { href: `#/${name}`, "data-page": name }, icon(name), label, name === "alerts" && badge),
);

function show() {
  const [path, query] = location.hash.split("?");
  const [, given, id] = path.split("/");
  const name = given || "fleet";
  const page = Object.hasOwn(PAGES, name) ? PAGES[name] : null;
  for (const link of links)
    link.ariaCurrent = link.dataset.page === (name === "unit" ? "fleet" : name) ? "page" : null;
  document.title = `${page?.[0] ?? "Unit"} · trafolens`;
  const load = async (reload) => {
    if (name === "unit") return unitPage(decodeURIComponent(id ?? ""), reload);
    return page
      ? page[1](new URLSearchParams(query))
      : empty("There is no such page", h("a", { href: "#/" }, "Go to the fleet"));
  };
  replace(main, region(load, "page"));
  scrollTo(0, 0);
}

async function showBanners() {
  const banners = document.getElementById("banners");
  try {
    const overview = await fleet("overview");
    const alerts = overview.unacknowledged_alerts;
    replace(badge, alerts > 0 && [number(alerts), h("span", { class: "unseen" }, " unacknowledged")]);
    const which =
      overview.simulated === overview.assets
        ? "This whole fleet is"
        : `${count(overview.simulated, "unit")} here are`;
    replace(
      banners,
      overview.simulated > 0 &&
        notice(
          "info",
          h("b", {}, "Simulated data. "),
          `${which} simulated, and describes no real equipment.`,
        ),
      overview.pending > 0 &&
        notice(
          "warning",
          `New data of ${count(overview.pending, "unit")} is not assessed yet. Their figures may change.`,
        ),
    );
  } catch (error) {
    if (error.status !== 401)
      replace(banners, notice("warning", h("b", {}, "What is shown may be out of date. "), error.message));
  }
}

document.getElementById("nav").append(...links);
document.getElementById("skip").addEventListener("click", () => main.focus());
document.getElementById("key").addEventListener("click", async () => {
  if (await askForKey("A key lasts until this tab closes; an empty one signs you out.")) location.reload();
});
addEventListener("hashchange", () => {
  show();
  showBanners();
  main.focus({ preventScroll: true });
});
addEventListener("keydown", (event) => {
  const search = main.querySelector("[type=search]");
  if (event.key === "/" && search && !event.target.matches("input, select")) {
    event.preventDefault();
    search.focus();
  }
});
addEventListener("fleetchanged", showBanners);
// A screen in a control room stays open for days.
setInterval(() => {
  if (document.hidden || document.querySelector("dialog")) return;
  showBanners();
  for (const live of main.querySelectorAll(".live")) live.reload();
}, REFRESH_MS);
show();
showBanners();
