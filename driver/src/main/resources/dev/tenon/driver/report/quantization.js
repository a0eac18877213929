// The page that shows what quantizing cost, and how to mend it.

const outputError = (layer) => `${layer.estimated ? "~" : ""}${percent(layer.alone)}`;

function remedyParts({ layers, precision, error, recipe }) {
  const total = report.quantization.layers.length;
  const subject = layers === 1 ? "this layer" : layers < total ? `the ${whole(layers)} costliest layers` : `all ${whole(total)} layers`;
  const effect = error >= 0 ? `the output error falls from ${percent(report.quantization.error)} to about ${percent(error)}` : "the error should fall, but that was not measured";
  const text = el("pre", { id: "remedy" }, recipe);
  const copy = async ({ target }) => {
    getSelection().selectAllChildren(text);
    await navigator.clipboard?.writeText(text.textContent);
    target.textContent = navigator.clipboard ? "Copied" : "Selected";
  };
  return [
    el(".tools", null,
      el("p", null, layers > 1 && "More bits for this layer alone gain little. ", `With ${subject} in ${precision}, ${effect}. `,
        "Save this as mended.json, and convert again with --recipe mended.json in place of --quantize and --per-tensor:"),
      el("button", { onclick: copy }, "Copy")),
    text,
  ];
}

function costliestCard(layer, remedy) {
  const cost = layer.alone >= 0 ? `an output error of ${outputError(layer)} by itself` : `a rounding error of ${percent(layer.rounding)}`;
  return card("Costliest layer",
    el("p", { id: "costliest" }, nodeLink(layer.node, layer.name), ` is in ${layer.precision}, and causes ${cost}.`),
    remedy ? remedyParts(remedy) : report.quantization.soughtRemedy && el("p.muted", null, "Tenon found no recipe with more bits that suits these settings and lowers the error."));
}

function quantizationPage() {
  const { layers, error, output, data, agreement, mix, floatBytes, remedy } = report.quantization;
  const measured = error >= 0;
  const inOrder = layers.toSorted((a, b) => (a.node?.order ?? operators.length + 1) - (b.node?.order ?? operators.length + 1));
  const describe = (layer) => `${measured ? `Output error ${outputError(layer)}, own` : "Own"} rounding ${percent(layer.rounding)}: ${layer.name}`;
  const rounding = (layer) => layer.rounding;
  const marks = measured ? { bar: (layer) => layer.alone, point: rounding, colour: "rose" } : { bar: rounding, colour: "violet" };
  const explanation = [
    measured && "Output error is that of the whole model if only this layer is quantized.",
    measured && layers.some((layer) => layer.estimated) && "A ~ marks an estimate.",
    "Own rounding is the error that a layer adds to its own weights and results. Errors are relative RMS.",
  ];
  const most = greatest(layers, (layer) => layer.alone);
  return [
    tiles(
      measured ? tile("Output error", percent(error), `of the RMS of ${output}, on ${data}`) : tile("Output error", "\u2013", "not measured"),
      agreement >= 0 && tile("Top-1 agreement", percent(agreement), "with the float model"),
      tile("File size", bytes(report.bytes), `the float weights take ${bytes(floatBytes)}`),
      tile("Layers with weights", whole(sum(mix, ([, amount]) => amount)), kindsOf(mix, whole))),
    layers.length > 0 && [
      costliestCard(layers[0], remedy),
      card("Error by layer", lead(explanation.filter(Boolean).join(" ")),
        el(".legend", null, legend([measured && ["Output error", "rose"], ["Own rounding", "violet"]].filter(Boolean))),
        plot(inOrder, { ...marks, spell: percent, describe, open: (layer) => openNode(layer.node), logarithmic: true })),
      card("All layers", table([
        { title: "Layer", key: (layer) => layer.name, cell: (layer) => nodeLink(layer.node, layer.name) },
        { title: "Precision", tight: true, key: (layer) => layer.precision, cell: (layer) => layer.precision },
        measured && { title: "Output error", number: true, greatestFirst: true, key: (layer) => layer.alone, cell: (layer) => meter(layer.alone, most, () => outputError(layer), "rose") },
        { ...meterColumn("Own rounding", layers, rounding, percent, "violet"), greatestFirst: !measured },
      ].filter(Boolean), layers, 15)),
    ],
  ];
}
