// The pieces that pages are made of.

import { h, icon, replace, s } from "./dom.js";
import { BAND_EDGES, BANDS, CRITICALITIES, count, number, score } from "./format.js";
import { button } from "./forms.js";

export const heading = (title, subtitle, ...actions) =>
  h(
    "div",
    { class: "heading" },
    h("div", {}, h("h1", {}, title), h("p", {}, subtitle)),
    h("div", { class: "actions" }, actions),
  );

export const card = (title, { note, actions, flush } = {}, ...content) =>
  h(
    "section",
    { class: flush ? "card flush" : "card", "aria-label": title },
    h(
      "header",
      {},
      h("div", {}, h("h2", {}, title), note && h("p", {}, note)),
      actions && h("div", { class: "actions" }, actions),
    ),
    content,
  );

export const empty = (title, ...text) =>
  h("div", { class: "empty" }, h("strong", {}, title), h("p", {}, text));

export const failure = (error, retry) =>
  h(
    "div",
    { class: "empty failed", role: "alert" },
    icon("critical"),
    h("strong", {}, "This could not be loaded"),
    h("p", {}, error.message),
    button("Try again", retry),
  );

export const tag = (text, tone = "") => h("span", { class: `tag ${tone}` }, tone && icon(tone), text);

export const list = (lines, kind = "notes") =>
  h(
    "ul",
    { class: kind },
    lines.map((line) => h("li", {}, line)),
  );

export const stat = (label, value, note, href) =>
  h(
    href ? "a" : "div",
    { class: "stat", href },
    h("span", {}, label),
    h("strong", {}, value),
    h("small", {}, note),
  );

// A part of a page that loads, fails and reloads on its own. Only the latest load is shown.
export function region(load, kind = "") {
  const element = h("div", { class: `region ${kind}` }, h("p", { class: "loading" }, "Loading…"));
  let latest = 0;
  element.reload = async () => {
    const turn = ++latest;
    element.ariaBusy = "true";
    const content = await load(element.reload).catch((error) => failure(error, element.reload));
    if (turn !== latest) return;
    const controls = () => [...element.querySelectorAll("button, a, select")];
    const focused = controls().indexOf(document.activeElement);
    replace(element, content);
    element.ariaBusy = "false";
    if (focused >= 0) (controls()[focused] ?? controls().at(-1))?.focus({ preventScroll: true });
  };
  element.reload();
  return element;
}

// A column is [heading, cell of a row, class]. On a narrow screen a `stacked` table's rows become blocks.
export function table(columns, rows, kind = "") {
  const cell =
    (row) =>
    ([label, content, style]) =>
      h("td", { class: style, "data-label": label }, content(row));
  return h(
    "div",
    { class: "scroll" },
    h(
      "table",
      { class: kind },
      h(
        "thead",
        {},
        h(
          "tr",
          {},
          columns.map(([label, , style]) => h("th", { scope: "col", class: style }, label)),
        ),
      ),
      h(
        "tbody",
        {},
        rows.map((row) => h("tr", {}, columns.map(cell(row)))),
      ),
    ),
  );
}

export function pager(total, offset, size, noun, go) {
  const step = (label, to) =>
    button(label, () => go(to), { disabled: to < 0 || to >= total, class: "button small" });
  const text =
    total > size
      ? `${number(offset + 1)}–${number(Math.min(offset + size, total))} of ${count(total, noun)}`
      : count(total, noun);
  return h(
    "div",
    { class: "pager" },
    h("span", {}, text),
    total > size &&
      h("div", { class: "actions" }, step("Previous", offset - size), step("Next", offset + size)),
  );
}

// A list that fetches one page at a time. `show` gets the items and the way to reload them.
export function paged(fetchPage, size, noun, show, nothing) {
  let offset = 0;
  return region(async (reload) => {
    let page = await fetchPage({ limit: size, offset });
    if (offset && !page.items.length) page = await fetchPage({ limit: size, offset: (offset = 0) });
    const go = (to) => ((offset = to), reload());
    return page.total ? [show(page.items, reload), pager(page.total, offset, size, noun, go)] : nothing;
  });
}

export const bandOf = (value) =>
  Object.keys(BANDS)[BAND_EDGES.slice(1, -1).filter((edge) => value >= edge).length];

export const isUnknown = (health) => health.data === "none" && health.index <= 5.5;

export const bandChip = (health) =>
  isUnknown(health)
    ? h("span", { class: "chip unknown" }, "Unknown")
    : h("span", { class: `chip ${health.band}` }, h("b", {}, health.band), " ", BANDS[health.band]);

const along = (value) => `${((Math.min(value, 10) - 0.5) / 9.5) * 100}%`;

// The index on its scale, with the range that missing and old data leave open.
export function scale({ index, low, high }, large = false) {
  const y = large ? 12 : 7;
  const bands = Object.keys(BANDS).map((band, n) => {
    const [from, to] = BAND_EDGES.slice(n, n + 2);
    return [
      s("rect", {
        class: `zone ${band}`,
        x: along(from),
        width: along(to - from + 0.5),
        y: 3,
        height: 2 * y - 6,
      }),
      large && s("text", { x: along((from + to) / 2), y: 38, "text-anchor": "middle" }, band),
    ];
  });
  const label = `${score(index)}, in a range of ${low} to ${high}`;
  return s(
    "svg",
    { class: "scale", height: large ? 42 : 14, role: "img", "aria-label": label },
    s("title", {}, label),
    bands,
    s("line", { x1: along(low), x2: along(high), y1: y, y2: y }),
    [low, high].map((end) => s("line", { x1: along(end), x2: along(end), y1: y - 4, y2: y + 4 })),
    s("circle", { cx: along(index), cy: y, r: large ? 7 : 4.5 }),
  );
}

export const bar = (share, kind = "accent") =>
  s(
    "svg",
    { class: "bar", height: 8, "aria-hidden": "true" },
    s("rect", { class: "track", width: "100%", height: 8, rx: 4 }),
    s("rect", { class: `level ${kind}`, width: `${100 * share}%`, height: 8, rx: 4 }),
  );

// Units by health band and consequence. With `choose`, each cell is a filter.
export function matrix(cells, choose, chosen = {}) {
  const cell = (band, column, criticality, row) => {
    const units = cells.find((one) => one.band === band && one.criticality === criticality)?.assets ?? 0;
    const heat = [
      [0, 0, 1, 2, 3],
      [0, 1, 2, 3, 3],
      [1, 1, 2, 3, 4],
      [1, 2, 3, 4, 4],
    ][row][column];
    const look = { class: `cell heat${heat} ${units ? "" : "none"}` };
    if (!choose || !units) return h("td", {}, h("span", look, units ? number(units) : "·"));
    const pressed = chosen.band === band && chosen.criticality === criticality;
    const label = `${count(units, "unit")} in ${band} with ${CRITICALITIES[criticality].toLowerCase()} consequence`;
    const onclick = () => choose(pressed ? { band: null, criticality: null } : { band, criticality });
    return h(
      "td",
      {},
      h(
        "button",
        { ...look, type: "button", "aria-pressed": String(pressed), "aria-label": label, onclick },
        number(units),
      ),
    );
  };
  const rows = Object.keys(CRITICALITIES).map((criticality, row) =>
    h(
      "tr",
      {},
      h("th", { scope: "row" }, criticality, h("small", {}, CRITICALITIES[criticality])),
      Object.keys(BANDS).map((band, column) => cell(band, column, criticality, row)),
    ),
  );
  return h(
    "table",
    { class: "matrix" },
    h("tbody", {}, rows.reverse()),
    h(
      "tfoot",
      {},
      h(
        "tr",
        {},
        h("td", {}),
        Object.keys(BANDS).map((band) => h("th", { scope: "col" }, band)),
      ),
    ),
  );
}
