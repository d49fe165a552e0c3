// The ranked fleet, with search and the risk matrix.

import { download, fleet } from "./api.js";
import { h, icon } from "./dom.js";
import { BANDS, CRITICALITIES, money, number, percent, score, unitPath } from "./format.js";
import { button, select } from "./forms.js";
import {
  bandChip,
  bar,
  card,
  empty,
  heading,
  matrix,
  pager,
  region,
  scale,
  stat,
  table,
  tag,
} from "./widgets.js";

const PAGE_SIZE = 25;
const FILTERS = ["search", "band", "criticality", "data"];

export const unitsIn = (overview, ...bands) =>
  overview.matrix.reduce((sum, cell) => sum + (bands.includes(cell.band) ? cell.assets : 0), 0);

export const headline = (overview) => [
  stat(
    "Poor or very poor",
    number(unitsIn(overview, "HI4", "HI5")),
    `of ${number(overview.assets)} units are in HI4 or HI5`,
  ),
  stat("Unacknowledged alerts", number(overview.unacknowledged_alerts), "wait for a person", "#/alerts"),
  stat(
    "Old or no gas results",
    number(overview.old_data + overview.no_data),
    `${number(overview.old_data)} over two years old, ${number(overview.no_data)} without`,
  ),
  stat("Yearly risk", money(overview.risk), "GBP, unless the register sets costs"),
];

export const rankingTable = (units) =>
  table(
    [
      [
        "Unit",
        (unit) => [
          h("a", { class: "name", href: unitPath(unit.id) }, unit.id),
          unit.simulated && tag("simulated"),
          unit.nameplate.in_service === false && tag("out of service"),
          h("small", {}, [unit.nameplate.site, unit.nameplate.name].filter(Boolean).join(" · ")),
        ],
        "unit",
      ],
      [
        "Health index",
        ({ health }) => [
          h("div", { class: "score" }, h("strong", {}, score(health.index)), bandChip(health)),
          scale(health),
        ],
        "health",
      ],
      [
        "Why, and what next",
        ({ health }) => [
          health.drivers[0],
          h("small", {}, health.data === "old" && tag("old data", "warning"), health.action),
        ],
        "why",
      ],
      [
        "Yearly risk",
        (unit) => [
          money(unit.health.risk),
          h("small", {}, `${unit.criticality} ${CRITICALITIES[unit.criticality]}`),
        ],
        "right",
      ],
    ],
    units,
    "stacked ranking",
  );

export const noFleet = () =>
  card(
    "Getting started",
    {},
    empty(
      "No transformers yet",
      "Import a laboratory's export to rank your fleet, or run ",
      h("code", {}, "trafolens demo"),
      " to load a simulated one.",
      h("a", { class: "button primary", href: "#/import" }, "Import a file"),
    ),
  );

export async function fleetPage(query) {
  if (!(await fleet("assets", { limit: 1 })).total)
    return [heading("Fleet", "Every transformer, worst first."), noFleet()];
  const state = Object.fromEntries(query);

  function change(values) {
    Object.assign(state, { offset: null }, values);
    const kept = new URLSearchParams(Object.entries(state).filter(([, value]) => value));
    history.replaceState(null, "", `#/fleet${kept.size ? `?${kept}` : ""}`);
    for (const control of controls)
      if (control !== document.activeElement) control.value = state[control.name] ?? "";
    if ("band" in values) side.reload();
    return ranking.reload();
  }

  const clear = () => change(Object.fromEntries(FILTERS.map((name) => [name, null])));
  const changed = ({ target }) =>
    change({ [target.name]: target.value, ...(target.name === "band" && { criticality: null }) });
  const choice = (name, label, options) =>
    select({ name, "aria-label": label, onchange: changed }, options, state[name]);
  const controls = [
    h("input", {
      type: "search",
      name: "search",
      value: state.search,
      maxlength: 200,
      placeholder: "Search id, site or maker",
      "aria-label": "Search",
      oninput: changed,
    }),
    choice("band", "Band", {
      "": "All bands",
      ...Object.fromEntries(Object.entries(BANDS).map(([band, name]) => [band, `${band} ${name}`])),
    }),
    choice("data", "Gas results", {
      "": "Any data",
      current: "Current data",
      old: "Old data",
      none: "No data",
    }),
    choice("order", "Order", { "": "By health", risk: "By risk" }),
  ];

  const ranking = region(async () => {
    const page = await fleet("assets", { ...state, limit: PAGE_SIZE });
    if (!page.items.length)
      return empty("No unit matches", "Try fewer words or filters.", button("Clear the filters", clear));
    return [
      rankingTable(page.items),
      pager(page.total, Number(state.offset ?? 0), PAGE_SIZE, "unit", (offset) => change({ offset })),
    ];
  }, "live");

  const side = region(async () => {
    const overview = await fleet("overview");
    const share = (band) => unitsIn(overview, band) / overview.assets;
    const row = ([band, name]) =>
      h(
        "li",
        {},
        h("span", {}, h("b", {}, band), " ", name),
        bar(share(band), band),
        h("span", { class: "right", title: percent(share(band)) }, number(unitsIn(overview, band))),
      );
    return [
      card(
        "Risk matrix",
        { note: "Consequence by health. A cell is a filter." },
        matrix(overview.matrix, change, state),
      ),
      card(
        "Health bands",
        { note: "A unit without gas results counts as HI3." },
        h("ul", { class: "shares" }, Object.entries(BANDS).reverse().map(row)),
      ),
    ];
  }, "stack aside live");

  return [
    heading(
      "Fleet",
      "Worst first. The index runs from 0.5 (new) to 10; the whiskers show what missing and old data leave open.",
      button([icon("download"), "Export"], () => download("ranking", { format: "xlsx" })),
    ),
    region(async () => headline(await fleet("overview")), "stats live"),
    h(
      "div",
      { class: "with-aside" },
      h(
        "section",
        { class: "card flush", "aria-label": "Ranking" },
        h("div", { class: "toolbar" }, controls),
        ranking,
      ),
      side,
    ),
  ];
}
