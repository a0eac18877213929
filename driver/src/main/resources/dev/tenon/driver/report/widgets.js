// The parts that pages are built from. Strings only ever become text nodes, never markup.

/** An element. Names that begin with "--" set a CSS variable, and absent children are left out. */
function el(selector, properties, ...children) {
  const [tag, ...classes] = selector.split(".");
  const element = document.createElement(tag || "div");
  element.classList.add(...classes);
  for (const [key, value] of Object.entries(properties ?? {})) {
    if (key.startsWith("--")) element.style.setProperty(key, value);
    else if (key === "style") Object.assign(element.style, value);
    else element[key] = value;
  }
  for (const child of children.flat(3)) if (child) element.append(child);
  return element;
}

const sum = (items, measure) => items.reduce((total, item) => total + measure(item), 0);
const greatest = (items, measure) => items.reduce((most, item) => Math.max(most, measure(item) ?? 0), 0);
const whole = (number) => number.toLocaleString("en-US");
const plural = (count, noun) => `${whole(count)} ${noun}${count === 1 ? "" : "s"}`;
const rounded = (number) => Number(number.toPrecision(3));
const percent = (share) => (share > 0 && share < 1e-6 ? `${(100 * share).toExponential(0)}%` : `${rounded(100 * share)}%`);
const paint = (colour) => ({ "--colour": `var(--${colour})` });

function scaled(number, units) {
  let step = 0;
  for (; rounded(number) >= 1000 && step < units.length - 1; step++) number /= 1000;
  return `${rounded(number)} ${units[step]}`.trim();
}
const count = (number) => scaled(number, ["", "k", "M", "G", "T"]);
const bytes = (number) => scaled(number, ["B", "kB", "MB", "GB", "TB"]);

const card = (title, ...body) => el(".card", null, el("h2", null, title), body);
const lead = (text) => el("p.lead", null, text);
const breakable = (name) => name.split(/(?<=[/;])/).map((part) => [part, el("wbr")]);
const mono = (text) => el("span.mono", null, breakable(text));
const dot = (colour) => el("i.dot", paint(colour));
const legend = (entries) => entries.map(([name, colour]) => el("span", null, dot(colour), name));
const notice = (tone, title, ...body) => el(`.card.notice.${tone}`, null, el("b", null, title), body);
const tile = (name, value, detail) => el(".card", null, el("span", null, name), el("b", null, value), el("span", null, detail));
const facts = (pairs) => el("dl", null, pairs.filter((pair) => pair?.[1]).map(([name, value]) => [el("dt", null, name), el("dd", null, value)]));

function meter(value, most, spell, colour) {
  if (!value) return el("span.muted", null, "\u2013");
  return el(".meter", null, spell(value), el("i", { ...paint(colour), "--share": `${Math.max(2, (100 * value) / most)}%` }));
}

/**
 * A table that shows its first rows until asked for all. A column has a title and a `cell`, and
 * sorts if it has a `key`. The table begins in the order of a column that is `greatestFirst`, and
 * its `show` replaces the rows but keeps the order.
 */
function table(columns, rows, first = 100) {
  const holder = el("");
  let sorted = columns.find((column) => column.greatestFirst);
  let sign = -1;
  let limit = first;
  const kind = (column) => (column.number ? ".number" : column.tight ? ".tight" : "");
  const heading = (column) => {
    const sort = () => {
      sign = sorted === column ? -sign : column.number && !column.rising ? -1 : 1;
      sorted = column;
      render();
    };
    const ariaSort = sorted !== column ? null : sign < 0 ? "descending" : "ascending";
    return el(`th${kind(column)}`, { ariaSort }, column.key ? el("button", { onclick: sort }, column.title) : column.title);
  };
  const compare = (a, b) => sign * (sorted.key(a) > sorted.key(b) ? 1 : sorted.key(a) < sorted.key(b) ? -1 : 0);
  const more = () => {
    limit += 1000;
    render();
  };
  function render() {
    const shown = (sorted ? [...rows].sort(compare) : rows).slice(0, limit);
    const body = shown.map((row) => el("tr", null, columns.map((column) => el(`td${kind(column)}`, null, column.cell(row)))));
    holder.replaceChildren(el("table", null, el("thead", null, el("tr", null, columns.map(heading))), el("tbody", null, body)));
    if (rows.length > limit) holder.append(el("button", { onclick: more }, `Show more (${whole(rows.length - limit)} left)`));
  }
  holder.show = (others) => {
    [rows, limit] = [others, first];
    render();
  };
  render();
  return holder;
}

/** The marks of an axis from zero, or of one in powers of ten, and the height of a value on it. */
function axis(values, logarithmic) {
  const most = greatest(values, (value) => value);
  if (logarithmic) {
    const top = Math.ceil(Math.log10(most));
    const least = values.reduce((a, b) => Math.min(a, b));
    const decades = Math.min(6, top - Math.floor(Math.log10(least) - 0.15));
    const marks = Array.from({ length: decades + 1 }, (_, i) => 10 ** (top - i));
    return { marks, height: (value) => Math.max(0.005, 1 + (Math.log10(value) - top) / decades) };
  }
  const power = 10 ** Math.floor(Math.log10(most / 4));
  const step = [1, 2, 5, 10].map((each) => each * power).find((each) => 4 * each >= most);
  const steps = Math.ceil(most / step);
  return { marks: Array.from({ length: steps + 1 }, (_, i) => i * step), height: (value) => value / (steps * step) };
}

/** A bar for each item, and a point too if there is a `point`. Among too many, the tallest stand for their neighbours. */
function plot(items, { bar, point = () => 0, spell, describe, open, colour, logarithmic }) {
  const values = items.flatMap((item) => [bar(item), point(item)]).filter((value) => value > 0);
  if (!values.length) return el("p.muted", null, "There is nothing to plot.");
  const { marks, height } = axis(values, logarithmic);
  const up = (value) => `${100 * height(value)}%`;
  const each = Math.ceil(items.length / 200);
  const resting = `In the order that they run${each > 1 ? `; each bar is the largest of ${each}` : ""}. Click a bar to see it in the graph.`;
  const caption = el("p.caption", null, resting);
  const columns = [];
  for (let from = 0; from < items.length; from += each) {
    const group = items.slice(from, from + each);
    const item = group.reduce((a, b) => (bar(b) > bar(a) ? b : a));
    const peak = greatest(group, point);
    columns.push(
      el(".column", { onpointerenter: () => (caption.textContent = describe(item)), onclick: () => open(item) },
        bar(item) > 0 && el("i", { style: { height: up(bar(item)) } }),
        peak > 0 && el("b", { style: { bottom: up(peak) } })));
  }
  const rules = marks.map((mark) => el(".rule", { style: { bottom: mark ? up(mark) : 0 } }, el("span", null, spell(mark))));
  return [el(logarithmic ? ".plot.tall" : ".plot", { ...paint(colour), onpointerleave: () => (caption.textContent = resting) }, rules, columns), caption];
}
