// The frame: navigation, banners, and which page an address shows.

import { fleet, hasKey, loadSession, may, session, signOut } from "./api.js";
import { h, icon, replace } from "./dom.js";
import { count, number } from "./format.js";
import { notice } from "./forms.js";
import { alertsPage } from "./page-alerts.js";
import { diagnosePage } from "./page-diagnose.js";
import { duePage } from "./page-due.js";
import { fleetPage } from "./page-fleet.js";
import { importPage } from "./page-import.js";
import { inrushPage } from "./page-inrush.js";
import { modelsPage } from "./page-models.js";
import { planPage } from "./page-plan.js";
import { reportPage } from "./page-report.js";
import { settingsPage } from "./page-settings.js";
import { sourcesPage } from "./page-sources.js";
import { unitPage } from "./page-unit.js";
import { controlsIn, region, settled } from "./regions.js";
import { empty } from "./widgets.js";

// Each page's name, its function, and the least role that is offered it.
const PAGES = {
  fleet: ["Fleet", fleetPage],
  alerts: ["Alerts", alertsPage],
  due: ["Due", duePage],
  plan: ["Plan", planPage],
  report: ["Report", reportPage],
  import: ["Import", importPage],
  sources: ["Sources", sourcesPage, "admin"],
  diagnose: ["Diagnose", diagnosePage],
  inrush: ["Inrush", inrushPage],
  models: ["Models", modelsPage],
  settings: ["Settings", settingsPage, "admin"],
};
const [PROBE_MS, REFRESH_MS] = [4000, 60_000];
const main = document.getElementById("main");
const badge = h("span", { class: "badge" });
// By address: how far it was scrolled, and which control had the focus.
const places = new Map();
let lastList = "#/fleet";

function pageOf(hash) {
  const [path, query] = hash.split("?");
  const [, given, id] = path.split("/");
  const name = given || "fleet";
  return {
    name,
    id,
    query: new URLSearchParams(query),
    page: Object.hasOwn(PAGES, name) ? PAGES[name] : null,
  };
}

function showFrame() {
  const { name: current } = pageOf(location.hash);
  const link = ([name, [label]]) =>
    h(
      "a",
      {
        href: `#/${name}`,
        "aria-current": name === (current === "unit" ? "fleet" : current) && "page",
        onclick: () => places.delete(`#/${name}`),
      },
      icon(name),
      label,
      name === "alerts" && badge,
    );
  replace(
    document.getElementById("nav"),
    Object.entries(PAGES)
      .filter(([, [, , role]]) => !role || may(role))
      .map(link),
  );
  replace(
    document.getElementById("user"),
    session.name && h("span", {}, h("b", {}, session.name), ` · ${session.role}`),
    hasKey() && h("button", { type: "button", onclick: signOut }, "Sign out"),
  );
}

async function show() {
  const { hash } = location;
  const { name, id, query, page } = pageOf(hash);
  document.title = `${page?.[0] ?? "Unit"} · trafolens`;
  showFrame();
  const load = async (reload) => {
    if (!session.role) await loadSession().then(() => (showFrame(), showBanners()));
    if (name === "unit")
      return unitPage(decodeURIComponent(id ?? ""), reload, [pageOf(lastList).page[0], lastList]);
    return page ? page[1](query) : empty("There is no such page", h("a", { href: "#/" }, "Go to the fleet"));
  };
  replace(main, region(load, "page"));
  scrollTo(0, 0);
  if (!places.has(hash)) return;
  await settled(main);
  if (hash !== location.hash) return;
  const [top, focused] = places.get(hash) ?? [0, -1];
  controlsIn(main)[focused]?.focus({ preventScroll: true });
  scrollTo(0, top);
}

async function showBanners() {
  // A failure here is an outage, which has its own banner.
  const overview = await fleet("overview").catch(() => null);
  if (!overview) return;
  const { unacknowledged_alerts: alerts, simulated, pending } = overview;
  replace(badge, alerts > 0 && [number(alerts), h("span", { class: "unseen" }, " unacknowledged")]);
  const which =
    simulated === overview.assets ? "This whole fleet is" : `${count(simulated, "unit")} here are`;
  replace(
    document.getElementById("banners"),
    simulated > 0 &&
      notice("info", h("b", {}, "Simulated data. "), `${which} simulated, and describes no real equipment.`),
    pending > 0 &&
      notice(
        "warning",
        `New data of ${count(pending, "unit")} is not assessed yet. Their figures may change.`,
      ),
  );
}

function reloadAll(selector) {
  for (const one of main.querySelectorAll(selector)) if (one.ariaBusy !== "true") one.reload();
}

// A screen in a control room stays open for days, through restarts and outages.
async function watch() {
  const outage = document.getElementById("outage");
  for (let refreshedAt = Date.now(); ;) {
    await new Promise((resume) => setTimeout(resume, PROBE_MS));
    if (document.hidden) continue;
    const error = await loadSession(true).catch((thrown) => thrown);
    const isDown = error?.status >= 500;
    if (isDown && !outage.firstChild)
      replace(outage, notice("warning", h("b", {}, "What is shown may be out of date. "), error.message));
    if (isDown) continue;
    if (outage.firstChild) refreshedAt = 0;
    replace(outage);
    if (error || document.querySelector("dialog")) continue;
    reloadAll(".cut-off, .following");
    if (Date.now() - refreshedAt < REFRESH_MS) continue;
    refreshedAt = Date.now();
    showBanners();
    reloadAll(".live");
  }
}

history.scrollRestoration = "manual";
document.getElementById("skip").addEventListener("click", () => main.focus());
addEventListener("hashchange", ({ oldURL }) => {
  const left = new URL(oldURL).hash;
  places.set(left, [scrollY, controlsIn(main).indexOf(document.activeElement)]);
  if (pageOf(left).page) lastList = left || "#/fleet";
  for (const open of document.querySelectorAll("dialog")) open.close();
  main.focus({ preventScroll: true });
  show();
  if (session.role) showBanners();
});
addEventListener("keydown", (event) => {
  const search = main.querySelector("[type=search]");
  if (event.key === "/" && search && !event.target.matches("input, select, textarea")) {
    event.preventDefault();
    search.focus();
  }
});
addEventListener("fleetchanged", showBanners);
show();
watch();
