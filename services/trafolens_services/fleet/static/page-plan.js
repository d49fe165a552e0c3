// The maintenance plan, beside two rules.

import { call } from "./api.js";
import { h, replace } from "./dom.js";
import { count, money, number, percent, unitPath, words } from "./format.js";
import { button, form, notice, numberField } from "./forms.js";
import { bar, card, empty, heading, paged, stat, table, tag } from "./widgets.js";

function result(plan, limits) {
  const best = plan.optimised.expected_cost;
  const saving = (name, label) =>
    stat(
      `Saved against ${label}`,
      money(plan[name].expected_cost - best),
      `${percent(1 - best / (plan[name].expected_cost || 1), 1)} of its expected cost`,
    );
  const unverified = new Set(plan.sample_first);
  const work = [
    ["Year", (item) => item.year],
    [
      "Unit",
      (item) => [
        h("a", { class: "name", href: unitPath(item.asset) }, item.asset),
        unverified.has(item.asset) && tag("sample first", "warning"),
      ],
      "unit",
    ],
    ["Action", (item) => words(item.action)],
    ["Cost", (item) => money(item.cost), "right"],
    ["Net benefit", (item) => money(item.net_benefit), "right"],
  ];
  const years = [...Map.groupBy(plan.work, (item) => item.year)].map(([year, items]) => {
    const spent = items.reduce((sum, item) => sum + item.cost, 0);
    return h(
      "li",
      {},
      h("span", {}, h("b", {}, year), ` · ${count(items.length, "unit")}`),
      bar(spent / limits.budget_per_year),
      h("span", { class: "right" }, money(spent)),
    );
  });
  const ways = [
    ["Way", words],
    ...["spending", "risk"].map((part) => [words(part), (name) => money(plan[name][part]), "right"]),
  ];
  const slice = async ({ limit, offset }) => ({
    total: plan.work.length,
    items: plan.work.slice(offset, offset + limit),
  });
  const nothing = empty(
    "No work is planned",
    "No intervention both fits these limits and removes more risk than it costs.",
  );
  return [
    h(
      "div",
      { class: "stats" },
      stat(
        "Expected cost",
        money(best),
        `over 30 years; no plan is under ${money(plan.lowest_possible_cost)}`,
      ),
      saving("worst_first", "worst first"),
      saving("oldest_first", "oldest first"),
      saving("do_nothing", "doing nothing"),
    ),
    unverified.size > 0 &&
      notice(
        "warning",
        `${number(unverified.size)} of the planned units lack recent gas results. Sample them before spending.`,
      ),
    h(
      "div",
      { class: "with-aside" },
      card(
        "Work",
        {
          note: "It rests on CNAIM's generic failure rates. An acute fault needs investigating now, whatever its year here.",
          flush: true,
        },
        paged(slice, 50, "intervention", (items) => table(work, items), nothing),
      ),
      h(
        "div",
        { class: "stack aside" },
        years.length > 0 &&
          card(
            "Spending",
            { note: "As a share of each year's budget." },
            h("ul", { class: "shares" }, years),
          ),
        card(
          "Compared",
          { note: "Discounted. The rules also skip work that does not pay.", flush: true },
          table(ways, ["optimised", "worst_first", "oldest_first", "do_nothing"]),
        ),
      ),
    ),
  ];
}

export function planPage() {
  const output = h("div", { class: "stack" });
  const fields = h(
    "div",
    { class: "fields" },
    numberField("Budget a year", "budget_per_year", 1_500_000, { min: 0 }),
    numberField("Outage days a year", "outage_days_per_year", 120, { min: 0 }),
    numberField("Years to plan", "years", 10, { min: 1, max: 20, step: 1 }),
    numberField("Outages a site and year", "outages_per_site", 1, { min: 1, step: 1 }),
  );
  const solve = async (json) => replace(output, result(await call("POST", "/v1/fleet/plan", { json }), json));
  return [
    heading(
      "Maintenance plan",
      "Which unit to refurbish or replace in which year, for the least spending plus risk.",
      button("Print", () => print()),
    ),
    card(
      "Limits",
      { note: "Money is GBP at 2020/21 prices, unless the register gives your own costs." },
      form(fields, "Make the plan", solve),
    ),
    output,
  ];
}
