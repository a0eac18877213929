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
  for (const node of graph.nodes) {
    Object.assign(node, { graph, users: [] });
    node.sources = node.sources.map((index) => graph.nodes[index]);
    node.sources.forEach((source) => source.users.push(node));
    node.bytes = sum(node.constants, (constant) => constant.bytes);
    node.activation = node.options.find(([name, value]) => name === "activation" && value !== "NONE")?.[1];
    node.words = `${node.op}\n${node.activation ?? ""}\n${node.name}\n${node.results.join("\n")}`.toLowerCase();
    if (node.port) continue;
    node.order = operators.push(node);
    if (!byName.has(node.name)) byName.set(node.name, node);
    if (scope(node.name) && !byScope.has(scope(node.name))) byScope.set(scope(node.name), node);
  }
}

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
const matching = (nodes, text) => nodes.filter((node) => node.words.includes(text.trim().toLowerCase()));
