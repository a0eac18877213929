// The report's data, with the cross-references that the pages need.

const report = JSON.parse(document.getElementById("data").textContent);

const KINDS = [
  ["Layer", "blue", /conv(?!ert)|fully_connected|matmul|dot_general|lstm|rnn|svdf|attention|embedding/],
  ["Control", "rose", /(^|[._])(while|if|case|call_once)$|var_handle|variable|hashtable|custom|^flex/],
  ["Conversion", "violet", /quant|cast$|convert/],
  ["Pooling, reduction, norm", "amber", /pool|reduce|^(mean|sum)$|norm|softmax|arg_?m|top_?k|cumsum/],
  ["Shape and indexing", "grey", /shape|transpose|concat|slice|split|pack|pad|gather|scatter|squeeze|expand|tile|broadcast|space|reverse|fill|range|resize|reinterpret/],
  ["Elementwise and other", "teal", /./],
];
const kinds = new Map();
function kindOf(op) {
  if (!kinds.has(op)) kinds.set(op, KINDS.find(([, , pattern]) => pattern.test(op.toLowerCase())) ?? KINDS.at(-1));
  return kinds.get(op);
}

const operators = [];
const byName = new Map();
const byScope = new Map();
const scope = (name) => name.match(/^.+\/.+\//)?.[0];
for (const graph of report.graphs) {
  graph.callers = [];
  for (const node of graph.nodes) {
    Object.assign(node, { graph, users: [] });
    node.inputs = node.inputs.map(({ type, source }) => ({ type, source: graph.nodes[source] }));
    node.sources = [...new Set(node.inputs.map((input) => input.source).filter(Boolean))];
    node.bodies = node.bodies.map((index) => report.graphs[index]);
    node.sources.forEach((source) => source.users.push(node));
    node.bytes = sum(node.constants, (constant) => constant.bytes);
    node.activation = node.options.find(([name, value]) => name === "activation" && value !== "NONE")?.[1];
    node.words = [node.op, node.activation, node.name, ...node.results, ...node.constants.map((constant) => constant.type)].join("\n").toLowerCase();
    if (node.port) continue;
    node.order = operators.push(node);
    if (!byName.has(node.name)) byName.set(node.name, node);
    if (scope(node.name) && !byScope.has(scope(node.name))) byScope.set(scope(node.name), node);
  }
}

/** The operators that run other graphs: what each is called, and what its graphs are to it. */
const CALLERS = [
  { title: "Loop", pattern: /(^|[._])while$/i, role: (index) => (index ? "body" : "condition") },
  { title: "If", pattern: /(^|[._])if$/i, role: (index) => (index ? "else" : "then") },
  { title: "Case", pattern: /(^|[._])case$/i, role: (index) => `branch ${index}` },
  { title: "Call", pattern: /^/, role: (index) => (index ? `body ${index + 1}` : "body") },
];
const callers = Map.groupBy(operators.filter((node) => node.bodies.length), (node) => CALLERS.find(({ pattern }) => pattern.test(node.op)));
const [loops, ifs, cases] = CALLERS.map((kind) => callers.get(kind) ?? []);

// Files call every loop's body "body", so a body is named after the operator that runs it.
for (const [{ title, role }, nodes] of callers) {
  nodes.forEach((node, number) => node.bodies.forEach((body, index) => {
    if (body.callers.includes(node)) return;
    if (body.callers.push(node) > 1) return;
    body.label = `${title} ${number + 1}, ${role(index)}`;
    body.name = node.name ? `${body.label}: ${node.name}` : body.label;
  }));
}

/** The work and size of graphs, with one run of each graph that they run in turn. */
function totalsOf(graphs) {
  const all = new Set(graphs);
  for (const graph of all) graph.nodes.forEach((node) => node.bodies.forEach((body) => all.add(body)));
  const nodes = [...all].flatMap((graph) => graph.nodes).filter((node) => !node.port);
  return { operators: nodes.length, work: sum(nodes, (node) => node.work), bytes: sum(nodes, (node) => node.bytes) };
}
for (const node of operators) if (node.bodies.length) node.inside = totalsOf(node.bodies);

/** Totals in a few words. */
const costs = (totals) => `${totals.work ? `${count(totals.work)} multiply-adds` : plural(totals.operators, "operator")}, ${bytes(totals.bytes)}`;

/** How the totals count what may run many times, or not at all. It is empty for a model with no such part. */
const counting = [loops.length && "one iteration of each loop", ifs.length + cases.length && "every branch"].filter(Boolean).join(" and ");

/** The operator of that name or, since a rewrite may have removed it, one in the same scope. */
const nodeNamed = (name) => (name ? (byName.get(name) ?? byScope.get(scope(name))) : undefined);

// A layer may have become several operators, whose names the writer then numbered.
const quantizedLayers = new Map(report.quantization?.layers.map((layer) => [layer.name, layer]));
for (const node of operators) {
  const layer = quantizedLayers.get(node.name) ?? quantizedLayers.get(node.name.replace(/\+?(#\d+)?$/, ""));
  if (!layer) continue;
  node.quantized = layer;
  if (!layer.node || layer.node.op === "QUANTIZE") layer.node = node;
}

const DEVICE_COLOURS = ["teal", "violet", "rose", "blue"];
const deviceColour = (name) => (name === "CPU" ? "amber" : DEVICE_COLOURS[report.placement.devices.indexOf(name) % DEVICE_COLOURS.length]);
const unplaced = Map.groupBy(operators, (node) => node.name);
for (const partition of report.placement?.partitions ?? []) {
  partition.nodes = partition.names.map((name) => unplaced.get(name)?.shift()).filter(Boolean);
  partition.nodes.forEach((node) => (node.partition = partition));
}

// An activation that will be fused is no operator of its own to a device.
for (const node of operators) if (node.op === "clamp") node.partition ??= node.sources[0]?.partition;

const totalWork = sum(operators, (node) => node.work);
const totalBytes = sum(operators, (node) => node.bytes);

/** A shape may also be typed as "3, 3, 8" or as "3x3x8". */
function matching(nodes, text) {
  const typed = text.trim().toLowerCase();
  const shape = typed.replace(/(?<=[\d?]) *[,x\u00d7] *(?=[\d?])/g, ",");
  return nodes.filter((node) => node.words.includes(typed) || node.words.includes(shape));
}
