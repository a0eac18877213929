// Draws a graph, and lets it be moved. Only the rows in view are drawn, and small text is left out,
// so a frame's work does not grow with the model.

/** The least zoom at which nodes have a title, and that at which they have all their text. */
const [BOXES_FROM, DETAILS_FROM] = [0.28, 0.6];

/** The pixels on each side that the map may cover. */
const MARGIN = 84;

const within = (value, low, high) => Math.min(high, Math.max(low, value));

class GraphCanvas {
  /** The view puts the graph's point (x, y) at the canvas's centre. */
  view = { x: 0, y: 0, zoom: 1 };
  selected = null;
  /** The nodes that a search found, or null without one. */
  found = null;
  lines = new Map();

  /** `tint` gives a node's colour and its strength. */
  constructor(canvas, map, { tint, onSelect, onMove }) {
    Object.assign(this, { canvas, map, tint, onSelect, onMove });
    this.listen();
    new ResizeObserver(() => this.restyle()).observe(canvas);
    matchMedia("(prefers-color-scheme: dark)").addEventListener("change", () => this.restyle());
  }

  get width() { return this.canvas.clientWidth; }
  get height() { return this.canvas.clientHeight; }

  show(graph) {
    this.graph = graph;
    this.layout = graph.layout ??= layOut(graph);
    this.fit();
    if (this.view.zoom < 0.7) {
      const zoom = Math.max(0.7, Math.min(1, (this.width - 200) / (this.layout.right - this.layout.left)));
      this.moveTo(this.view.x, this.layout.top - 16 + this.height / 2 / zoom, zoom);
      this.followChain();
    }
    this.restyle();
  }

  get fitting() {
    const { left, right, top, bottom } = this.layout;
    return Math.max(1e-6, Math.min(1, (this.width - 180) / (right - left), (this.height - 70) / (bottom - top)));
  }

  fit() {
    const { left, right, top, bottom } = this.layout;
    this.moveTo((left + right) / 2, (top + bottom) / 2, this.fitting);
  }

  /** The graph cannot be pushed out of sight. */
  moveTo(x, y, zoom = this.view.zoom) {
    const { left, right, top, bottom } = this.layout;
    const slack = (0.4 * this.width) / zoom;
    this.view = { x: within(x, left - slack, right + slack), y: within(y, top, bottom), zoom };
    this.redraw();
    this.onMove();
  }

  /** Keeps the point under (px, py), in pixels from the centre, where it is. */
  zoomBy(factor, px = 0, py = 0) {
    const { x, y, zoom } = this.view;
    const next = Math.min(3, Math.max(Math.min(this.fitting, 0.25), zoom * factor));
    this.moveTo(x + px / zoom - px / next, y + py / zoom - py / next, next);
  }

  panBy(px, py) {
    this.moveTo(this.view.x + px / this.view.zoom, this.view.y + py / this.view.zoom);
  }

  /** Scrolling follows the main chain, unless the reader has left it for a branch that goes on. */
  scrollBy(px, py) {
    const onChain = this.layout.chain.some((node) => this.shows(node));
    this.panBy(px, py);
    if (Math.abs(py) > Math.abs(px) && (onChain || this.isBlank)) this.followChain();
  }

  /** Whether the node's centre is in view. */
  shows(node) {
    const { x, y, zoom } = this.view;
    return Math.abs(node.x - x) * zoom < this.width / 2 && Math.abs(node.y - y) * zoom < this.height / 2;
  }

  get isBlank() { return !this.graph.nodes.some((node) => this.shows(node)); }

  /** Where the main chain is at a height. Between rows it is a straight line, so that following it is smooth. */
  chainAt(y) {
    const { chain } = this.layout;
    const row = within(y / BOX.row, 0, chain.length - 1);
    const [above, below] = [chain[Math.floor(row)], chain[Math.ceil(row)]];
    return above.x + (below.x - above.x) * (row % 1);
  }

  /** Moves sideways until the chain is near the centre. If it winds too far for that, its middle row stays in view. */
  followChain() {
    const { x, y, zoom } = this.view;
    const { chain, left, right } = this.layout;
    const [halfWidth, halfHeight] = [this.width / 2 / zoom, this.height / 2 / zoom];
    if (!chain.length || (x - halfWidth <= left && right <= x + halfWidth)) return;
    const inView = chain.filter((node) => Math.abs(node.y - y) < halfHeight).map((node) => node.x);
    const places = [this.chainAt(y - halfHeight), ...inView, this.chainAt(y + halfHeight)];
    const [least, most] = [Math.min, Math.max].map((extreme) => places.reduce((a, b) => extreme(a, b)));
    const reach = Math.max(0, halfWidth - MARGIN / zoom - BOX.width / 2);
    const slack = Math.max(0, reach - (most - least)) / 2;
    const centred = within(x, (least + most) / 2 - slack, (least + most) / 2 + slack);
    this.moveTo(within(centred, this.chainAt(y) - reach, this.chainAt(y) + reach), y);
  }

  reveal(node) {
    this.moveTo(node.x, node.y, Math.max(this.view.zoom, 0.85));
  }

  offset(event) {
    const box = this.canvas.getBoundingClientRect();
    return [event.clientX - box.left - this.width / 2, event.clientY - box.top - this.height / 2];
  }

  nodeAt(event) {
    const [px, py] = this.offset(event);
    const [x, y] = [this.view.x + px / this.view.zoom, this.view.y + py / this.view.zoom];
    return this.layout.rows[Math.round(y / BOX.row)]?.find((node) => Math.abs(node.x - x) < BOX.width / 2 && Math.abs(node.y - y) < BOX.height / 2);
  }

  listen() {
    const { canvas, map } = this;
    const pointers = new Map();
    let travelled = 0;
    canvas.onpointerdown = (event) => {
      canvas.setPointerCapture(event.pointerId);
      pointers.set(event.pointerId, this.offset(event));
      travelled = 0;
    };
    canvas.onpointermove = (event) => {
      const [before, now] = [pointers.get(event.pointerId), this.offset(event)];
      if (!before) {
        const node = this.nodeAt(event);
        canvas.style.cursor = node ? "pointer" : "";
        canvas.title = node?.name ?? "";
        return;
      }
      const other = [...pointers].find(([id]) => id !== event.pointerId)?.[1];
      const distance = (a, b) => Math.hypot(a[0] - b[0], a[1] - b[1]);
      pointers.set(event.pointerId, now);
      travelled += distance(before, now);
      if (other) this.zoomBy(distance(now, other) / (distance(before, other) || 1), ...other);
      else this.panBy(before[0] - now[0], before[1] - now[1]);
    };
    canvas.onpointercancel = (event) => pointers.delete(event.pointerId);
    canvas.onpointerup = (event) => {
      if (pointers.delete(event.pointerId) && travelled < 5) this.onSelect(this.nodeAt(event) ?? null);
    };
    canvas.addEventListener("wheel", (event) => {
      event.preventDefault();
      const unit = event.deltaMode ? 30 : 1;
      // Browsers report a pinch on a touchpad as the wheel with Ctrl.
      if (event.ctrlKey || event.metaKey) this.zoomBy(Math.exp(-Math.max(-30, Math.min(30, unit * event.deltaY)) / 100), ...this.offset(event));
      else this.scrollBy(unit * event.deltaX, unit * event.deltaY);
    }, { passive: false });
    map.onpointerdown = map.onpointermove = (event) => {
      if (!event.buttons) return;
      map.setPointerCapture(event.pointerId);
      const { left, top, scaleX, scaleY } = this.mapping;
      this.moveTo(left + event.offsetX / scaleX, top + event.offsetY / scaleY);
      if (this.isBlank) this.followChain();
    };
  }

  /** After a change of size, colours or search. */
  restyle() {
    const style = getComputedStyle(this.canvas);
    const known = new Map();
    this.css = (name) => known.get(name) ?? known.set(name, style.getPropertyValue(`--${name}`)).get(name);
    this.overview = null;
    this.redraw();
  }

  redraw() {
    this.frame ??= requestAnimationFrame(() => {
      this.frame = null;
      if (this.width) this.draw();
    });
  }

  static context(canvas, width, height) {
    const [w, h] = [width, height].map((size) => Math.max(1, Math.round(size * devicePixelRatio)));
    if (canvas.width !== w || canvas.height !== h) Object.assign(canvas, { width: w, height: h });
    const pen = canvas.getContext("2d");
    pen.reset();
    pen.scale(devicePixelRatio, devicePixelRatio);
    return pen;
  }

  draw() {
    const { x, y, zoom } = this.view;
    const pen = GraphCanvas.context(this.canvas, this.width, this.height);
    pen.translate(this.width / 2, this.height / 2);
    pen.scale(zoom, zoom);
    pen.translate(-x, -y);
    const [first, last] = [-1, 1].map((side) => Math.round((y + (side * this.height) / 2 / zoom) / BOX.row) + side);
    const nodes = this.layout.rows.slice(Math.max(0, first), last + 1).flat();
    if (zoom > 0.04) {
      const lanes = this.layout.skipping.filter((node) => node.row < last && node.end >= first);
      this.drawEdges(pen, nodes.flatMap((node) => node.sources.map((source) => [source, node])), lanes, "edge", 1.25);
    }
    const { selected } = this;
    if (selected?.graph === this.graph) {
      const edges = [...selected.sources.map((source) => [source, selected]), ...selected.users.map((user) => [selected, user])];
      this.drawEdges(pen, edges, null, "accent", 2);
    }
    const visible = nodes.filter((node) => Math.abs(node.x - x) < this.width / 2 / zoom + BOX.column);
    if (zoom > BOXES_FROM) visible.forEach((node) => this.drawBox(pen, node));
    else this.drawBlocks(pen, visible, 1.5 / zoom, 1.5 / zoom);
    this.drawMap();
  }

  /** An edge that skips rows branches off its source's lane. With no `lanes`, each draws its own part of one. */
  drawEdges(pen, edges, lanes, colour, weight) {
    const half = BOX.height / 2;
    const bend = (x0, y0, x1, y1) => {
      pen.moveTo(x0, y0);
      pen.bezierCurveTo(x0, (y0 + y1) / 2, x1, (y0 + y1) / 2, x1, y1);
    };
    const lane = (node, end) => {
      bend(node.x, node.y + half, node.lane, node.y + BOX.row - half);
      pen.lineTo(node.lane, end * BOX.row + half);
    };
    const heads = new Path2D();
    pen.beginPath();
    lanes?.forEach((node) => lane(node, node.end));
    for (const [source, user] of edges) {
      const skips = user.row > source.row + 1;
      if (skips && !lanes) lane(source, user.row - 1);
      const from = skips ? source.lane : source.x;
      const to = user.x + (user.sources.length > 1 ? Math.max(-0.3 * BOX.width, Math.min(0.3 * BOX.width, (from - user.x) / 4)) : 0);
      const tip = user.y - half;
      bend(from, user.y - BOX.row + half, to, tip - 5);
      heads.moveTo(to, tip);
      heads.lineTo(to - 3.5, tip - 6);
      heads.lineTo(to + 3.5, tip - 6);
    }
    pen.strokeStyle = pen.fillStyle = this.css(colour);
    pen.lineWidth = Math.max(weight, 0.7 / this.view.zoom);
    pen.stroke();
    if (this.view.zoom > BOXES_FROM) pen.fill(heads);
  }

  drawBox(pen, node) {
    const [left, top] = [node.x - BOX.width / 2, node.y - BOX.height / 2];
    const [colour, strength, wash] = this.tint(node);
    const alpha = !this.found || this.found.has(node) || node === this.selected ? 1 : 0.35;
    const fill = (name, share) => {
      pen.fillStyle = this.css(name);
      pen.globalAlpha = share;
      pen.fill();
    };
    pen.beginPath();
    pen.roundRect(left, top, BOX.width, BOX.height, node.port ? BOX.height / 2 : 7);
    fill("card", 1);
    fill(colour, wash * alpha);
    const ring = node === this.selected ? "accent" : this.found?.has(node) ? "mark" : null;
    pen.globalAlpha = ring ? 1 : alpha * (0.25 + 0.5 * strength);
    pen.strokeStyle = this.css(ring ?? colour);
    pen.lineWidth = ring ? 2.5 : 1;
    pen.stroke();
    pen.globalAlpha = alpha;
    const title = !node.port ? node.op : node.name.length > 24 ? node.name.replace(/^.*\/(?=.)/, "") : node.name;
    const write = (text, font, ink, x, y, keepEnd = false) => {
      pen.font = `${font} ${this.css("sans")}`;
      pen.fillStyle = this.css(ink);
      pen.fillText(this.shortened(pen, text, keepEnd), x, y);
    };
    pen.textAlign = "center";
    if (this.view.zoom < DETAILS_FROM) {
      write(title, `600 ${title.length > 13 ? 16 : 21}px`, "ink", node.x, node.y + 7);
    } else {
      const fused = node.activation ? `${title} + ${node.activation}` : title;
      write(fused, `600 ${fused.length > 22 ? 11.5 : 12.5}px`, "ink", node.x, node.y - 3);
      // A name ends in what tells it from the others.
      const detail = node.port ? node.op : node.inside ? costs(node.inside) : node.name;
      write(detail, "10.5px", wash > 0.3 ? "ink" : "muted", node.x, node.y + 13, !node.inside);
      // The label goes on the side that no edge leaves by.
      const side = node.lane > node.x || (!(node.lane < node.x) && node.users.some((user) => user.x > node.x + 1)) ? -1 : 1;
      const type = node.results.length > 1 ? plural(node.results.length, "result") : (node.results[0] ?? "");
      const crowded = node.users.some((user) => user.row === node.row + 1 && side * (user.x - node.x) > 1);
      pen.textAlign = side > 0 ? "left" : "right";
      if (node.op !== "output") write(type, "10.5px", "muted", node.x + side * (crowded ? 44 : 8), top + BOX.height + (crowded ? 11 : 14));
    }
    pen.globalAlpha = 1;
  }

  /** Text that is too long for a box loses its end, or with `keepEnd` its start. */
  shortened(pen, text, keepEnd) {
    const key = `${pen.font} ${keepEnd} ${text}`;
    if (!this.lines.has(key)) {
      let length = 60;
      const line = () => (length >= text.length ? text : keepEnd ? `\u2026${text.slice(text.length - length)}` : `${text.slice(0, length)}\u2026`);
      while (pen.measureText(line()).width > BOX.width - 16) length--;
      this.lines.set(key, line());
    }
    return this.lines.get(key);
  }

  /** Nodes as plain blocks, of at least a size that can be seen. Blocks that would cover each other are drawn once. */
  drawBlocks(pen, nodes, leastWidth, leastHeight) {
    const [width, height] = [Math.max(BOX.width, 4 * leastWidth), Math.max(BOX.height, leastHeight)];
    const cells = new Map();
    for (const node of nodes) {
      const marked = node === this.selected || this.found?.has(node);
      const [colour, strength] = marked ? [node === this.selected ? "ink" : "mark", 2] : this.tint(node);
      const cell = Math.round(node.y / height) * 65536 + Math.round(node.x / width);
      if (!(cells.get(cell)?.strength >= strength)) cells.set(cell, { node, colour, strength });
    }
    for (const { node, colour, strength } of cells.values()) {
      pen.fillStyle = this.css(colour);
      pen.globalAlpha = strength > 1 ? 1 : (0.15 + 0.7 * strength) * (this.found ? 0.3 : 1);
      pen.fillRect(node.x - width / 2, node.y - height / 2, width, height);
    }
    pen.globalAlpha = 1;
  }

  get mapping() {
    const { left, right, top, bottom } = this.layout;
    const scaleX = (this.map.clientWidth - 16) / Math.max(right - left, 2 * BOX.column);
    const scaleY = (this.map.clientHeight - 16) / (bottom - top);
    return { left: (left + right - this.map.clientWidth / scaleX) / 2, top: top - 8 / scaleY, scaleX, scaleY };
  }

  /** The part of the map that is in view, in the map's pixels. It is never too small to be seen. */
  get mapFrame() {
    const { left, top, scaleX, scaleY } = this.mapping;
    const { x, y, zoom } = this.view;
    const span = (centre, size, limit) => {
      const [from, to] = [-1, 1].map((side) => within(centre + (side * Math.max(4, size)) / 2, 1.5, limit - 1.5));
      return [from, to - from];
    };
    const [frameLeft, width] = span((x - left) * scaleX, (this.width / zoom) * scaleX, this.map.clientWidth);
    const [frameTop, height] = span((y - top) * scaleY, (this.height / zoom) * scaleY, this.map.clientHeight);
    return [frameLeft, frameTop, width, height];
  }

  /** The whole graph, squeezed into a strip, with the part that is in view. */
  drawMap() {
    this.map.hidden = this.fitting > 0.7;
    if (this.map.hidden) return;
    const { clientWidth: width, clientHeight: height } = this.map;
    const { left, top, scaleX, scaleY } = this.mapping;
    if (!this.overview) {
      this.overview = el("canvas");
      const pen = GraphCanvas.context(this.overview, width, height);
      pen.scale(scaleX, scaleY);
      pen.translate(-left, -top);
      this.drawBlocks(pen, this.graph.nodes, 0.5 / scaleX, 1.5 / scaleY);
    }
    const pen = GraphCanvas.context(this.map, width, height);
    pen.drawImage(this.overview, 0, 0, width, height);
    pen.roundRect(...this.mapFrame, 3);
    pen.strokeStyle = pen.fillStyle = this.css("accent");
    pen.stroke();
    pen.globalAlpha = 0.1;
    pen.fill();
  }
}
