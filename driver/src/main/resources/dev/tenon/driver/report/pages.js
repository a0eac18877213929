// The shorter pages, and the frame around them all.

const VERDICTS = { VERIFIED: ["good", "Verified"], PARTLY_VERIFIED: ["doubt", "Partly verified"], NOT_VERIFIED: ["doubt", "Not verified"] };
const verdict = VERDICTS[report.verdict?.status];
if (report.quantization && report.verdict.status !== "NOT_VERIFIED") verdict[1] += " before quantizing";
const capital = (text) => text.charAt(0).toUpperCase() + text.slice(1);
const opCell = (op) => [dot(kindOf(op)[1]), op];
const tiles = (...each) => el(".tiles", null, each);
const kindsOf = (pairs, spell) => pairs.map(([type, amount]) => (pairs.length > 1 ? `${spell(amount)} ${type}` : `all ${type}`)).join(", ");

const countingNote = () => counting && lead(`The figures count ${counting}.`);

/** A column of numbers with a bar beside each. */
function meterColumn(title, rows, measure, spell, colour) {
  const most = greatest(rows, measure);
  return { title, number: true, key: (row) => measure(row) ?? 0, cell: (row) => meter(measure(row), most, spell, colour) };
}

function verdictNotices() {
  if (!verdict) return [];
  const where = (warning) => warning.locations.slice(0, 5).map((place) => el("p.mono.muted", null, breakable(`in ${place}`)));
  return [
    notice(...verdict, `${capital(report.verdict.detail)}.`),
    report.warnings.map((warning) =>
      notice("doubt", "Warning", capital(warning.message), where(warning),
        warning.locations.length > 5 && el("p.muted", null, `and in ${plural(warning.locations.length - 5, "more place")}`),
        warning.hint && el("p.muted", null, `Hint: ${warning.hint}`))),
  ];
}

function signaturesCard() {
  // Keras exports one function under two names.
  const alike = Map.groupBy(report.signatures, (each) => JSON.stringify([each.inputs, each.outputs]));
  const rows = (role, ports) => ports.map((port) => ({ role, ...port }));
  const columns = [
    { title: "", tight: true, cell: (port) => el("span.muted", null, port.role) },
    { title: "Name", cell: (port) => mono(port.name) },
    { title: "Type", cell: (port) => [mono(port.type), port.scale && el("p.muted", null, port.scale)] },
  ];
  return card("Signatures", [...alike.values()].map((group) => [
    el("h3", null, group.map((each) => each.name).join(", ")),
    el(".headless", null, table(columns, [...rows("input", group[0].inputs), ...rows("output", group[0].outputs)], 12)),
  ]));
}

function overviewPage() {
  const main = report.signatures.reduce((a, b) => ((b.work ?? 0) > (a.work ?? 0) ? b : a), report.signatures[0] ?? {});
  const groups = Map.groupBy(operators, (node) => node.op);
  const rows = report.operators.map(([op, times]) => {
    const nodes = groups.get(op) ?? [];
    return { op, times, work: sum(nodes, (node) => node.work), bytes: sum(nodes, (node) => node.bytes) };
  });
  rows.sort((a, b) => b.work - a.work || b.bytes - a.bytes || b.times - a.times);
  return [
    verdictNotices(),
    report.problem && notice("doubt", "No costs", capital(report.problem)),
    tiles(
      report.bytes ? tile("File size", bytes(report.bytes), `${bytes(report.constantBytes)} of constants`) : tile("Constants", bytes(report.constantBytes), "as they are stored"),
      tile("Parameters", count(sum(report.parameters, ([, amount]) => amount)), kindsOf(report.parameters, count)),
      main.work >= 0 && tile("Multiply-adds a call", count(main.work), [kindsOf(main.arithmetic, count), counting && `counting ${counting}`].filter(Boolean).join("; ")),
      main.peak >= 0 && tile("Peak activations", bytes(main.peak), main.open ? "with open sizes as 1" : "live at once"),
      report.quantization?.error >= 0
        ? tile("Quantization error", percent(report.quantization.error), "of the output's RMS")
        : tile("Operators", whole(sum(rows, (row) => row.times)), `of ${plural(rows.length, "kind")}`)),
    el(".columns", null, signaturesCard(), card("File", facts(report.facts))),
    card("Operators", countingNote(), table([
      { title: "Operator", tight: true, key: (row) => row.op, cell: (row) => opCell(row.op) },
      { title: "Count", number: true, key: (row) => row.times, cell: (row) => whole(row.times) },
      meterColumn("Multiply-adds", rows, (row) => row.work, count, "blue"),
      meterColumn("Constants", rows, (row) => row.bytes, bytes, "teal"),
    ], rows)),
  ];
}

function layersPage() {
  // Operators whose constants are only a shape or an axis would bury the layers among empty columns.
  const layers = operators.filter((node) => node.work || node.bytes > totalBytes / 1000);
  const profile = (title, measure, total, spell, colour) => {
    const describe = (node) => `${spell(measure(node))} (${percent(measure(node) / total)}) in ${node.op} ${node.name}`;
    return card(title, plot(layers, { bar: measure, spell, describe, open: openNode, colour }));
  };
  const columns = [
    { title: "#", number: true, rising: true, key: (node) => node.order, cell: (node) => el("span.muted", null, String(node.order)) },
    { title: "Operator", tight: true, key: (node) => node.op, cell: (node) => opCell(node.op) },
    { title: "Name", key: (node) => node.name, cell: (node) => [nodeLink(node), node.inside && el("p.muted", null, `Inside: ${costs(node.inside)}`)] },
    { title: "Result", tight: true, cell: (node) => [mono(node.results[0] ?? ""), node.results.length > 1 && ` +${node.results.length - 1}`] },
    meterColumn("Multiply-adds", operators, (node) => node.work, count, "blue"),
    meterColumn("Constants", operators, (node) => node.bytes, bytes, "teal"),
  ];
  const list = table(columns, operators);
  const oninput = (event) => list.show(matching(operators, event.target.value));
  return [
    el(".columns", null, profile("Multiply-adds", (node) => node.work, totalWork, count, "blue"), profile("Size of constants", (node) => node.bytes, totalBytes, bytes, "teal")),
    el(".card", null, el(".tools", null, el("h2", null, plural(operators.length, "operator")), el("input", { id: "filter", type: "search", placeholder: "Filter", ariaLabel: "Filter", oninput })), countingNote(), list),
  ];
}

function rewritesPage() {
  const prose = (text) => text.split("`").map((part, i) => (i % 2 ? el("code", null, part) : part));
  const group = (each) => {
    const places = el("");
    const columns = [{ title: "", cell: (place) => nodeLink(nodeNamed(place.name), place.label || "(no name)") }];
    const ontoggle = () => places.replaceChildren(el(".headless", null, table(columns, each.places)));
    return el("details", { ontoggle }, el("summary", null, el("span.number", null, `${whole(each.places.length)} \u00d7`), mono(each.rule), el("span.muted", null, prose(each.text))), places);
  };
  const { fired, skipped } = report.rewrites;
  const total = sum(fired, (each) => each.places.length);
  return [
    card(total ? `${plural(total, "rewrite")} by ${plural(fired.length, "rule")}` : "No rule applied",
      lead("Open a rule to see where it fired. Folding constants and dropping dead operators are not counted."), fired.map(group)),
    skipped.length > 0 && card("Near misses", lead("These rules matched, but were held back for the reason given."), skipped.map(group)),
  ];
}

function placementPage() {
  const { devices, partitions, estimated, cost } = report.placement;
  const total = sum(partitions, (each) => each.names.length);
  const share = (device) => {
    const own = partitions.filter((each) => each.device === device);
    return tile(`Operators on ${device}`, `${whole(sum(own, (each) => each.names.length))} of ${whole(total)}`, `in ${plural(own.length, "partition")}`);
  };
  const segment = (each) => el("", { title: `${each.device}: ${plural(each.names.length, "operator")}`, style: { flex: each.names.length, minWidth: "2px", background: `var(--${deviceColour(each.device)})` } });
  return [
    tiles(devices.map(share), cost >= 0 && tile("Cost, with transfers", count(cost), estimated.length ? `estimated for ${estimated.join(" and ")}` : "from measurements")),
    card("Partitions", lead("Operators that run together on one device, in the order that they run."),
      el(".legend", null, legend(devices.map((name) => [name, deviceColour(name)]))),
      el(".strip", null, partitions.map(segment)),
      table([
        { title: "Device", tight: true, cell: (each) => [dot(deviceColour(each.device)), each.device] },
        { title: "Begins at, and why there", cell: (each) => [nodeLink(each.nodes[0], each.names[0] || "(no name)"), el("p.muted", null, capital(each.reason))] },
        { title: "Operators", number: true, key: (each) => each.names.length, cell: (each) => whole(each.names.length) },
        cost >= 0 && meterColumn("Cost", partitions, (each) => each.cost, count, "blue"),
        cost >= 0 && meterColumn("Transfer in", partitions, (each) => each.transfer, count, "rose"),
      ].filter(Boolean), partitions)),
  ];
}

/** Each page is built when it is first opened. */
const pages = [
  ["overview", true, overviewPage],
  ["graph", report.graphs.some((graph) => graph.nodes.length), graphPage],
  ["layers", operators.length, layersPage],
  ["quantization", report.quantization, quantizationPage],
  ["rewrites", report.rewrites, rewritesPage],
  ["placement", report.placement, placementPage],
]
  .filter(([, present]) => present)
  .map(([name, , build]) => ({ name, build, link: el("a", { href: `#${name}` }, capital(name)), section: el("section", { id: `${name}-tab` }) }));

function showPage(name) {
  const shown = pages.find((page) => page.name === name) ?? pages[0];
  for (const page of pages) {
    page.section.hidden = page !== shown;
    page.link.ariaCurrent = page === shown ? "page" : null;
  }
  if (!shown.section.firstChild) shown.section.append(...el("", null, shown.build(shown.section)).childNodes);
}

/** An address is a page's name, which for the graph is followed by the numbers of a graph and a node. */
function followAddress() {
  const [name, ...place] = location.hash.slice(1).split("/");
  showPage(name);
  if (graphView?.isShown()) graphView.restore(...place);
}

document.title = `${report.title} \u00b7 Tenon`;
document.body.append(
  el("header", null,
    el(".title", null, el("h1", null, report.title), verdict && el(`span.badge.${verdict[0]}`, null, verdict[1]), el("span.muted", null, report.subtitle)),
    el("nav", null, pages.map((page) => page.link))),
  el("main", null, pages.map((page) => page.section)));
addEventListener("popstate", followAddress);
followAddress();
