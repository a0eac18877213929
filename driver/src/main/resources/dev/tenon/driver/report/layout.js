// Places a graph in rows, from top to bottom. Networks are long and thin, so it is enough to put
// each node under its sources, and to run a result that skips rows down a straight, free lane.

const BOX = { width: 208, height: 46, row: 84, column: 232, lane: 14 };

/** Gives each node a row, and its box's centre. A node whose result skips rows also gets a lane. */
function layOut(graph) {
  const rows = assignRows(graph.nodes);
  for (const row of rows) {
    // Where branches meet again the graph returns to its middle, or it would drift to one side.
    for (const node of row) node.x = row.length === 1 && node.sources.length > 1 ? 0 : wanted(node);
    spread(row.filter((node) => node.sources.length));
  }
  placeSources(rows);
  for (const node of graph.nodes) node.y = node.row * BOX.row;
  routeLanes(graph.nodes, rows);
  const xs = graph.nodes.flatMap((node) => [node.x - BOX.width / 2, node.x + BOX.width / 2, node.lane ?? node.x]);
  return {
    rows,
    chain: mainChain(rows),
    skipping: graph.nodes.filter((node) => node.lane !== undefined),
    left: xs.reduce((a, b) => Math.min(a, b), 0),
    right: xs.reduce((a, b) => Math.max(a, b), 0),
    top: -BOX.row / 2,
    bottom: (rows.length - 0.5) * BOX.row,
  };
}

function assignRows(nodes) {
  for (const node of nodes) node.row = node.depth = greatest(node.sources, (source) => source.row + 1);
  // An input, and a chain that only prepares one, sink to just above their first use.
  for (const node of nodes) node.sinks = node.sources.length <= 1 && node.sources.every((source) => source.sinks && source.users.length === 1);
  for (const node of nodes.toReversed()) {
    if (node.sinks && node.users.length) node.row = node.users.reduce((row, user) => Math.min(row, user.row), Infinity) - 1;
  }
  const rows = Array.from({ length: greatest(nodes, (node) => node.row) + 1 }, () => []);
  for (const node of nodes) rows[node.row].push(node);
  return rows;
}

/** The longest path, which has one node in each row. Of several, it is the one with the most work. */
function mainChain(rows) {
  const heaviest = (nodes, depth) => nodes.filter((node) => node.depth === depth).reduce((a, b) => (b.pathWork > a.pathWork ? b : a));
  const before = (node) => (node.depth ? heaviest(node.sources, node.depth - 1) : null);
  for (const node of rows.flat()) node.pathWork = node.work + (before(node)?.pathWork ?? 0);
  const chain = [];
  for (let node = rows.at(-1).length && heaviest(rows.at(-1), rows.length - 1); node; node = before(node)) chain.push(node);
  return chain.reverse();
}

/** Under the sources in the row above; a source that has none of its own follows its user instead. */
function wanted(node) {
  const above = node.sources.filter((source) => source.row === node.row - 1 && source.sources.length);
  const guides = above.length ? above : node.sources.filter((source) => source.sources.length);
  if (!guides.length) return 0;
  return sum(guides, (source) => source.x) / guides.length;
}

/** Moves nodes of one row apart, as little as may be: neighbours that collide share their mean. */
function spread(nodes) {
  const groups = [];
  for (const node of nodes.sort((a, b) => a.x - b.x)) {
    let group = { members: [node], left: node.x };
    for (let last; (last = groups.at(-1)) && last.left + last.members.length * BOX.column > group.left + 0.5; group = groups.pop()) {
      const [before, after] = [last.members.length, group.members.length];
      last.left = (before * last.left + after * (group.left - before * BOX.column)) / (before + after);
      group.members.forEach((member) => last.members.push(member));
    }
    groups.push(group);
  }
  for (const { members, left } of groups) members.forEach((node, i) => (node.x = left + i * BOX.column));
}

/** Nodes with no sources go in the free place nearest to their first users. */
function placeSources(rows) {
  for (const row of rows.toReversed()) {
    const taken = row.filter((node) => node.sources.length).map((node) => around(node.x, BOX.column));
    for (const node of row.filter((each) => !each.sources.length)) {
      const users = node.users.filter((user) => user.row === node.row + 1);
      node.x = nearestFree(sum(users, (user) => user.x) / (users.length || 1), taken);
      taken.push(around(node.x, BOX.column));
    }
  }
}

/** Short lanes choose first, so that they nest inside the long ones. */
function routeLanes(nodes, rows) {
  for (const node of nodes) node.end = greatest(node.users, (user) => user.row) - 1;
  const routed = [];
  for (const node of nodes.filter((each) => each.end > each.row).sort((a, b) => a.end - a.row - (b.end - b.row))) {
    const boxes = new Set(rows.slice(node.row + 1, node.end + 1).flatMap((row) => row.map((each) => each.x)));
    const taken = [...boxes].map((x) => around(x, BOX.width / 2 + 1.5 * BOX.lane));
    for (const other of routed) if (other.row < node.end && node.row < other.end) taken.push(around(other.lane, BOX.lane));
    node.lane = nearestFree(node.x, taken);
    routed.push(node);
  }
}

const around = (x, reach) => [x - reach, x + reach];

/** The nearest place that is inside none of the intervals. A tie goes to the left. */
function nearestFree(x, intervals) {
  let [low, high] = [-Infinity, -Infinity];
  for (const [from, to] of intervals.sort((a, b) => a[0] - b[0])) {
    if (from >= high - 0.5) {
      if (high > x) break;
      low = from;
    }
    high = Math.max(high, to);
  }
  if (x <= low || x >= high) return x;
  return x - low <= high - x + 0.5 ? low : high;
}
