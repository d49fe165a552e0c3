// A unit's history in pictures: gases, temperatures, life and tap-change timing.

import { fileUrl, fleet } from "./api.js";
import { chart } from "./charts.js";
import { h } from "./dom.js";
import { FAULTS, GASES, day, number, percent, short, words } from "./format.js";
import { notice, select } from "./forms.js";
import { bar, card, empty, list, paged, region, table, tag } from "./widgets.js";

const times = (instants) => instants.map((instant) => Date.parse(instant));
const modelName = (model) => `${model.name} ${model.version}`;

function diagnosis(gas) {
  if (!gas) return null;
  const status = gas.status
    ? tag(`IEEE status ${gas.status}`, ["good", "warning", "critical"][gas.status - 1])
    : tag("No status");
  const row = ([fault, share]) =>
    h(
      "li",
      { class: gas.plausible.includes(fault) ? null : "muted" },
      h("span", {}, h("b", {}, fault), " ", FAULTS[fault]),
      bar(share),
      h("span", { class: "right" }, share > 0.995 ? "> 99 %" : percent(share)),
    );
  const methods = Object.entries(gas.methods).map(
    ([method, code]) => `${words(method).replace("Iec", "IEC")}: ${code}`,
  );
  return h(
    "div",
    { class: "diagnosis" },
    h("p", {}, status, ` on ${day(gas.at)}`),
    gas.fault
      ? [
          h(
            "ul",
            { class: "shares wide" },
            Object.entries(gas.probabilities)
              .sort((a, b) => b[1] - a[1])
              .map(row),
          ),
          h(
            "p",
            { class: "muted" },
            `Given that there is a fault. The 90 % set is ${gas.plausible.join(", ")}. ${methods.join(" · ")}.`,
          ),
        ]
      : gas.status === 1 &&
          h(
            "p",
            {},
            "No fault is named: the gases are within their limits, where the Duval zones mean little.",
          ),
    gas.fault &&
      gas.unlike_training &&
      notice(
        "warning",
        "These gases are unlike the model's training cases, so its probabilities may not hold.",
      ),
    gas.note && notice("info", gas.note),
    h("p", { class: "muted" }, `Model ${modelName(gas.model)}.`),
  );
}

function gasSource(unit, trend) {
  const isTank = trend.compartment === "main_tank";
  const gasChart = ([gas, formula]) => {
    const [values, limit] = [trend.ppm[gas], trend.limit_ppm[gas]];
    const last = values.findLast((value) => value != null);
    if (last == null) return null;
    const [lines, rules] = [[{ name: formula, values, style: "first" }], limit ? [{ y: limit }] : []];
    return chart({
      title: formula,
      bare: short(last),
      unit: "ppm",
      x: times(trend.time),
      time: true,
      zero: true,
      dots: true,
      height: 130,
      lines,
      rules,
    });
  };
  const picture = (diagram) =>
    region(async () =>
      h("img", {
        class: "duval",
        alt: `${words(diagram)} with the latest samples`,
        src: await fileUrl("/v1/fleet/trends/duval", { asset: unit.id, diagram, part: trend.part }),
      }),
    );
  return [
    h("div", { class: "multiples" }, Object.entries(GASES).map(gasChart)),
    h(
      "div",
      { class: "thirds" },
      isTank
        ? diagnosis(unit.evidence.gases.find((gas) => gas.source === trend.part))
        : h(
            "p",
            {},
            "Arcing is normal in a tap changer, so a main tank's limits do not hold. Some designs work normally outside zone N.",
          ),
      (isTank ? ["duval_triangle_1", "duval_pentagon_1"] : ["duval_triangle_2"]).map(picture),
    ),
  ];
}

export function gasCard(unit) {
  let trends,
    chosen = 0;
  const actions = h("div", {});
  const body = region(async (reload) => {
    trends ??= await fleet("trends/gases", { asset: unit.id });
    if (!trends.length)
      return empty("No gas results", "Import a laboratory's export, or let a monitor push its gases.");
    if (trends.length > 1 && !actions.firstChild) {
      const names = trends.map((trend) => `${words(trend.compartment)} (${trend.part})`);
      actions.append(
        select(
          { "aria-label": "Compartment", onchange: ({ target }) => ((chosen = target.value), reload()) },
          { ...names },
        ),
      );
    }
    return gasSource(unit, trends[chosen]);
  }, "stack");
  return card(
    "Dissolved gases",
    { note: "A dashed line is the IEEE C57.104 limit of status 1.", actions },
    body,
  );
}

export function temperatureCard(unit) {
  const span = select(
    { "aria-label": "Span", onchange: () => body.reload() },
    { 7: "7 days", 30: "30 days", 365: "A year" },
    "7",
  );
  const body = region(async () => {
    const { time, columns, expected } = await fleet("trends/temperatures", {
      asset: unit.id,
      days: span.value,
    });
    if (!time.length)
      return empty("No usable readings", "Let the historian push load, ambient and top-oil temperature.");
    const named = {
      hot_spot_c: ["Hot spot", "second"],
      top_oil_c: ["Top oil", "first"],
      expected_c: [`Expected ${expected === "top_oil_c" ? "top oil" : "hot spot"}`, "model"],
      ambient_c: ["Ambient", "quiet"],
    };
    const lines = Object.entries(named)
      .filter(([name]) => columns[name])
      .map(([name, [label, style]]) => ({ name: label, style, values: columns[name] }));
    const band = expected && {
      name: "Expected range",
      low: columns.expected_low_c,
      high: columns.expected_high_c,
    };
    const common = { x: times(time), time: true };
    return [
      lines.length > 0 && chart({ ...common, title: "Temperature", unit: "°C", lines, band }),
      columns.load_pu &&
        chart({
          ...common,
          title: "Load",
          unit: "pu",
          height: 110,
          zero: true,
          lines: [{ name: "Load", values: columns.load_pu, style: "first" }],
        }),
      list(unit.evidence.cooling?.warnings ?? []),
    ];
  }, "stack");
  return card("Temperatures", { note: "Up to the latest reading.", actions: span }, body);
}

export function lifeCard({ evidence: { life } }) {
  if (!life)
    return card(
      "Insulation life",
      {},
      empty("Not estimated", "It needs a furan or DP result, or four weeks of temperatures."),
    );
  const [low, median, high] = life.years.map((years) => (years > 60 ? "over 60" : number(years)));
  const column = (n) => life.dp.map((step) => step[n]);
  const year = new Date(life.estimated_at).getUTCFullYear();
  return card(
    "Insulation life",
    {
      note: `${words(median)} years left${low === high ? "" : `, with a 90 % interval of ${low} to ${high}`}. That is no date of failure.`,
    },
    h(
      "div",
      { class: "stack" },
      chart({
        title: "Degree of polymerisation",
        x: column(0).map((years) => year + years),
        zero: true,
        lines: [{ name: "Median", values: column(2), style: "first" }],
        band: { name: "90 % interval", low: column(1), high: column(3) },
        rules: [{ name: "End of life", y: 200 }],
      }),
      list(life.warnings),
      h("details", {}, h("summary", {}, "What this assumes"), list(life.assumptions)),
    ),
  );
}

export function tapCard(unit) {
  const body = region(async () => {
    const { items } = await fleet("events", { asset: unit.id, kind: "tap_change" });
    const events = items.filter((event) => !event.excluded).reverse();
    const operations = events.flatMap((event) =>
      event.verdict.operations.map((operation) => ({ ...operation, time: event.time })),
    );
    if (!operations.length)
      return empty("No recorded tap changes", "Upload a recording of one on the Import page.");
    const timing = (title, name, measure, unitName) => {
      const rows = operations.filter((operation) => operation[name] != null);
      const edge = (sign) =>
        rows.map(({ usual }) => (usual[measure] ? usual[measure][0] + sign * usual[measure][1] : null));
      const band = rows.some(({ usual }) => usual[measure]) && {
        name: "Healthy range",
        low: edge(-1),
        high: edge(1),
      };
      const line = {
        name: title,
        style: "first",
        values: rows.map((row) => row[name]),
        flagged: rows.map((row) => row.verdict === "abnormal"),
      };
      return (
        rows.length > 0 &&
        chart({
          title,
          unit: unitName,
          x: times(rows.map((row) => row.time)),
          time: true,
          dots: true,
          height: 140,
          lines: [line],
          band,
        })
      );
    };
    const last = operations.at(-1);
    return [
      h(
        "p",
        {},
        tag(
          `Latest: ${last.verdict}`,
          { normal: "good", abnormal: "critical", unknown: "info" }[last.verdict],
        ),
        " ",
        last.findings.join("; "),
      ),
      timing("Diverter transfer", "diverter_transfer_ms", "diverter transfer", "ms"),
      timing("Run time", "run_time_s", "run time", "s"),
    ];
  }, "stack");
  return card("Tap-change timing", { note: "A diamond is an abnormal operation." }, body);
}

export function eventsCard(unit) {
  const surveys = (items) =>
    table(
      [
        ["Infrared survey", (event) => [day(event.time), event.excluded && tag("excluded")], "tight"],
        ["Component", ({ verdict }) => verdict.component],
        ["Excess", ({ verdict }) => `${short(verdict.delta_k)} K`, "right"],
        [
          "NETA priority",
          ({ verdict }) => [verdict.priority ?? "none", verdict.provisional && tag("unconfirmed")],
          "right",
        ],
      ],
      items,
    );
  const closings = (items) =>
    table(
      [
        ["Energisation", (event) => [day(event.time), event.excluded && tag("excluded")], "tight"],
        ["Source", ({ verdict }) => words(verdict.source)],
        ["Peak", ({ verdict }) => `${number(verdict.peak_current_pu, 1)} pu`, "right"],
      ],
      items,
    );
  const of = (kind) => (page) => fleet("events", { asset: unit.id, kind, ...page });
  return card(
    "Infrared and inrush",
    { flush: true },
    paged(
      of("infrared"),
      4,
      "survey",
      surveys,
      empty("No infrared surveys", "Upload a thermal picture on the Import page."),
    ),
    paged(
      of("energisation"),
      4,
      "energisation",
      closings,
      empty("No energisations", "A relay or SCADA can post each one's peak current."),
    ),
  );
}
