// The page with the graph: its tools, and the details of the selected node.

/** Set once the page has been opened. */
let graphView = null;

/** Shows a graph, and one of its nodes if there is one. Back returns from another page or graph. */
function openGraph(graph, node = null) {
  const here = graphView?.isShown();
  if (here) graphView.remember();
  if (!here || graph !== graphView.canvas.graph) history.pushState(null, "", "#graph");
  showPage("graph");
  graphView.select(node, true, graph);
  graphView.remember();
}

const openNode = (node) => node && openGraph(node.graph, node);

const nodeLink = (node, text = node?.name || node?.op) => (node ? el("button.link.mono", { onclick: () => openNode(node) }, breakable(text)) : mono(text));

/** The ways to colour nodes. Each gives a colour, its strength, and how much of it fills the box. */
function colourings() {
  const heat = (name, measure, colour, spell) => {
    const most = greatest(operators, measure);
    const tint = (node) => {
      const share = Math.sqrt((measure(node) ?? 0) / most);
      return share > 0 ? [colour, share, 0.04 + 0.5 * share] : ["grey", 0, 0];
    };
    return most > 0 && { name, tint, legend: () => [el("span", null, "0", el("i.ramp", paint(colour)), spell(most))] };
  };
  const flat = (colour) => (colour ? [colour, colour === "grey" ? 0.7 : 0.9, 0.11] : ["grey", 0.6, 0]);
  const present = KINDS.filter((kind) => operators.some((node) => kindOf(node.op) === kind));
  return [
    report.placement && {
      name: "device",
      tint: (node) => flat(node.partition && deviceColour(node.partition.device)),
      legend: () => legend(report.placement.devices.map((name) => [name, deviceColour(name)])),
    },
    { name: "kind", tint: (node) => flat(!node.port && kindOf(node.op)[1]), legend: () => legend(present) },
    heat("work", (node) => node.work + (node.inside?.work ?? 0), "blue", (most) => `${count(most)} multiply-adds`),
    heat("size", (node) => node.bytes + (node.inside?.bytes ?? 0), "teal", bytes),
    heat("rounding error", (node) => node.quantized?.rounding, "violet", percent),
  ].filter(Boolean);
}

const part = (title, items) => items.length > 0 && [el("h3", null, title), items.map((item) => el("", null, item))];
const neighbour = (node) => [el("span.muted", null, node.op, " "), nodeLink(node)];

function nodeDetails(node) {
  const share = (value, total, spell) => value > 0 && `${spell(value)}, ${percent(value / total)} of all`;
  const constant = (each) => [mono(each.type), el("span.muted", null, " ", each.values || (each.bytes ? bytes(each.bytes) : "shared"), each.widened && ", widened by DEQUANTIZE")];
  const input = ({ type, source }) => [mono(type), " ", source ? neighbour(source) : el("span.muted", null, "from outside this graph")];
  const body = (graph) => [el("button.link.body", { onclick: () => openGraph(graph) }, graph.label), el("span.muted", null, " ", costs(totalsOf([graph])))];
  const { options, inside } = node;
  return [
    el("h2", null, !node.port && dot(kindOf(node.op)[1]), node.op),
    el("p.mono.muted", null, breakable(node.name)),
    facts([
      ["Multiply-adds", share(node.work, totalWork, count)],
      ["Constants", share(node.bytes, totalBytes, bytes)],
      [loops.includes(node) ? "One iteration" : "Work inside", inside?.work > 0 && `${count(inside.work)} multiply-adds, ${percent(inside.work / totalWork)} of all`],
      ["Size inside", inside && `${plural(inside.operators, "operator")}, ${bytes(inside.bytes)} of constants`],
      ["Precision", node.quantized?.precision],
      ["Own rounding", node.quantized && percent(node.quantized.rounding)],
      ["Output error", node.quantized?.alone >= 0 && `${outputError(node.quantized)} from this layer alone`],
      ["Device", node.partition && `${node.partition.device}: ${node.partition.reason}`],
    ]),
    part("Runs", node.bodies.map(body)),
    part("Inputs", node.inputs.map(input)),
    part(node.port ? "Type" : "Results", node.results.map((type, i) => [mono(type), el("span.muted", null, " ", node.scales?.[i])])),
    part("Constants", node.constants.map(constant)),
    options.length > 0 && [el("h3", null, "Options"), facts(options)],
    part("Gives to", node.users.map(neighbour)),
  ];
}

function graphHelp(graph) {
  const ports = graph.nodes.filter((node) => node.port);
  return [
    el("h2", null, graph.label ?? graph.name),
    el("p.muted", null, plural(graph.nodes.length - ports.length, "operator"), ". Click one for its details."),
    graph.callers.length > 0 && facts([["One run", costs(totalsOf([graph]))]]),
    part("Run by", graph.callers.map(neighbour)),
    part("Inputs and outputs", ports.map(neighbour)),
    el("h3", null, "Getting around"),
    facts([["Move", "drag, or scroll"], ["Zoom", "Ctrl and scroll, pinch, + or \u2212"], ["Search", "/, then Enter for the next"], ["Follow edges", "arrow keys"]]),
  ];
}

function graphPage(section) {
  const ways = colourings();
  const everything = report.graphs.flatMap((graph) => graph.nodes);
  let [way, hits, hit] = [ways[0], [], 0];
  const choice = (ariaLabel, names, choose) =>
    el("select", { ariaLabel, hidden: names.length < 2, onchange: (event) => choose(event.target.selectedIndex) }, names.map((name) => el("option", null, name)));
  const button = (text, ariaLabel, onclick) => el("button", { ariaLabel, title: ariaLabel, onclick }, text);

  const graphs = choice("Graph", report.graphs.map((graph) => graph.name), (index) => openGraph(report.graphs[index]));
  const up = el("button", { id: "up", onclick: () => openNode(canvas.graph.callers[0]) });
  const colours = choice("Colour", ways.map((each) => `Colour by ${each.name}`), (index) => {
    way = ways[index];
    key.replaceChildren(...way.legend());
    canvas.restyle();
  });
  const search = el("input", { id: "search", type: "search", ariaLabel: "Search", placeholder: "Search names and shapes" });
  const status = el("span.muted", { id: "hits", role: "status" });
  const key = el(".legend", null, way.legend());
  const aside = el("aside");
  const [surface, map] = [el("canvas", { id: "canvas", tabIndex: 0, ariaLabel: "The model's graph" }), el("canvas", { id: "map" })];
  section.append(
    el(".tools", null, search, status, el(".spacer"), up, graphs, colours,
      button("\u2212", "Zoom out", () => canvas.zoomBy(1 / 1.5)), button("+", "Zoom in", () => canvas.zoomBy(1.5)), button("Fit", "Show all", () => canvas.fit())),
    el(".stage", null, surface, map, key), aside);
  const canvas = new GraphCanvas(surface, map, { tint: (node) => way.tint(node), onSelect: (node) => select(node), onMove: rememberSoon });
  let timer;

  /** The address names the graph and the node, and the history's entry holds the view. */
  function remember() {
    if (section.hidden) return;
    const place = [report.graphs.indexOf(canvas.graph), canvas.graph.nodes.indexOf(canvas.selected)];
    history.replaceState(canvas.view, "", ["#graph", ...place.filter((index) => index >= 0)].join("/"));
  }

  /** Browsers limit how often a page may change its history. */
  function rememberSoon() {
    clearTimeout(timer);
    timer = setTimeout(remember, 150);
  }

  /** Returns to a place that was remembered. An address that names none leaves the view as it is. */
  function restore(graphIndex, nodeIndex) {
    const [graph, view] = [report.graphs[Number(graphIndex)], history.state];
    if (graph) select(graph.nodes[Number(nodeIndex)] ?? null, true, graph);
    if (graph && view) canvas.moveTo(view.x, view.y, view.zoom);
    remember();
  }

  function select(node, reveal, graph = node?.graph ?? canvas.graph) {
    if (graph !== canvas.graph) canvas.show(graph);
    graphs.selectedIndex = report.graphs.indexOf(graph);
    const [caller] = graph.callers;
    Object.assign(up, { hidden: !caller, textContent: `\u2191 ${caller?.op}`, title: `Go to the operator that runs this graph: ${caller?.name}` });
    canvas.selected = node;
    if (node && reveal) canvas.reveal(node);
    canvas.restyle();
    aside.replaceChildren(el("", null, node ? nodeDetails(node) : graphHelp(graph)));
    rememberSoon();
  }

  function visit(index) {
    hit = (index + hits.length) % hits.length;
    status.textContent = hits.length ? `${whole(hit + 1)} of ${whole(hits.length)}` : canvas.found ? "Nothing found" : "";
    select(hits[hit] ?? null, true);
  }

  search.oninput = () => {
    hits = search.value.trim() ? matching(everything, search.value) : [];
    canvas.found = search.value.trim() ? new Set(hits) : null;
    visit(0);
  };
  search.addEventListener("keydown", (event) => event.key === "Enter" && visit(hit + (event.shiftKey ? -1 : 1)));
  const step = (next) => () => select(canvas.selected ? (next(canvas.selected) ?? canvas.selected) : canvas.graph.nodes[0], true);
  const beside = (node, side) => canvas.layout.rows[node.row].filter((each) => side * (each.x - node.x) > 0).sort((a, b) => side * (a.x - b.x))[0];
  const keys = new Map([
    ["/", () => search.focus()],
    ["+", () => canvas.zoomBy(1.5)],
    ["=", () => canvas.zoomBy(1.5)],
    ["-", () => canvas.zoomBy(1 / 1.5)],
    ["Escape", () => select(null)],
    ["ArrowUp", step((node) => node.sources.toSorted((a, b) => b.row - a.row)[0])],
    ["ArrowDown", step((node) => node.users[0])],
    ["ArrowLeft", step((node) => beside(node, -1))],
    ["ArrowRight", step((node) => beside(node, 1))],
  ]);
  addEventListener("keydown", (event) => {
    if (section.hidden || event.ctrlKey || event.metaKey || event.altKey || !keys.has(event.key) || event.target.matches("input, select")) return;
    event.preventDefault();
    keys.get(event.key)();
  });

  select(null, false, report.graphs[0]);
  graphView = { canvas, select, remember, restore, isShown: () => !section.hidden };
}
