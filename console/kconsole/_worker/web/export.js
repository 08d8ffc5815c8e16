// Runs the exported case, and shows its verdict and speed.
"use strict";

const BATCH_US = 10000; // Browsers round timestamps, to 100 us at worst.
const MOST_RUNS = 2500;
const SAMPLES = 9;
const embedded = JSON.parse(document.getElementById("embedded").textContent);
const served = location.protocol.startsWith("http");

// The files beside the page, so that an edited shader counts; where they cannot be read, its own copy of them.
async function file(name) {
  const response = served ? await fetch(name, { cache: "no-store" }) : null;
  if (response?.ok) return response.arrayBuffer();
  if (embedded) return (await fetch(`data:application/octet-stream;base64,${embedded[name]}`)).arrayBuffer();
  throw new Error("This case is too large to be held in the page. Serve its folder, as with: python3 -m http.server");
}

async function text(name) {
  return new TextDecoder().decode(await file(name));
}

function fact(name, value) {
  for (const [tag, textContent] of [["dt", name], ["dd", value]]) {
    document.getElementById("facts").append(Object.assign(document.createElement(tag), { textContent }));
  }
}

function lacking(adapter, plan) {
  const limits = Object.entries(plan.limits).filter(([name, needed]) => adapter.limits[name] < needed);
  const features = plan.features.filter((name) => !adapter.features.has(name));
  const offered = subgroupMatrices(adapter).map(String);
  if (!features.length && plan.subgroupMatrices.some((matrix) => !offered.includes(String(matrix)))) features.push("the same subgroup matrices");
  return [...features, ...limits.map(([name, needed]) => `${name} of ${needed}`)];
}

function median(values) {
  return [...values].sort((a, b) => a - b)[values.length >> 1];
}

// `inPlace` names the inputs that a run overwrites. Each run then needs a set of buffers with them restored.
async function measure(program, software, inPlace) {
  const oneSet = program.plan.buffers.reduce((sum, buffer) => sum + buffer.bytes, 0);
  const copies = Math.min(Math.ceil((software ? 64e6 : 128e6) / oneSet), 64); // A phone has little to spare.
  const most = inPlace.length ? copies : MOST_RUNS;
  await program.replicate(copies);
  await program.keep(inPlace);
  const took = async (runs) => {
    if (inPlace.length) await program.restore();
    const { wall, stamped: [device] } = await program.time(runs);
    return { wall, device: device > 0 && device <= wall * 1.5 + 1000 ? device : null };
  };
  let runs = 1;
  for (; runs < most; runs = Math.min(runs * 4, most)) {
    const { wall, device } = await took(runs);
    if ((device ?? wall) >= BATCH_US) break;
  }
  for (const start = performance.now(); !software && performance.now() - start < 1000; ) await took(runs); // Raises the clock.
  const batches = [];
  while (batches.length < SAMPLES) batches.push(await took(runs));
  const usable = batches.filter(({ device }) => device), stamped = 2 * usable.length > SAMPLES;
  const samples = stamped ? usable.map(({ device }) => device / runs) : batches.map(({ wall }) => wall / runs);
  const time = median(samples);
  const noise = (1.4826 * median(samples.map((sample) => Math.abs(sample - time)))) / time;
  fact("Method", `Median of ${samples.length} batches of ${runs} on ${copies} sets of buffers, by ${stamped ? "timestamps" : "the wall clock"}`);
  return { time, noise };
}

async function runCase() {
  const adapter = await navigator.gpu?.requestAdapter({ powerPreference: "high-performance" });
  if (!adapter) return ["error", "This browser offers no WebGPU adapter. WebGPU needs HTTPS, localhost or a local file."];
  const { vendor, architecture, description, isFallbackAdapter } = adapter.info;
  const software = Boolean(isFallbackAdapter) || architecture === "swiftshader";
  fact("Adapter", (description || `${vendor} ${architecture}`) + (software ? " (software)" : ""));
  fact("Browser", navigator.userAgent);

  const exported = JSON.parse(await text("plan.json"));
  const plan = exported.plans.find((candidate) => !lacking(adapter, candidate).length);
  if (!plan) return ["skip", `This adapter lacks ${lacking(adapter, exported.plans.at(-1)).join(", ")}.`];
  const missing = lacking(adapter, exported.plans[0]).join(", ");
  fact("Variant", plan.variant + (missing ? `, planned for the baseline: this adapter lacks ${missing}` : ""));
  fact("Tunables", Object.entries(plan.tunables).map((pair) => pair.join("=")).join(" "));
  if (!served) fact("Source", "The page's own copy of the files. Serve the folder to run edited ones.");

  for (const pass of plan.passes) pass.wgsl = await text(pass.shader);
  const limits = Object.fromEntries(Object.keys(plan.limits).map((name) => [name, adapter.limits[name]]));
  const program = await (await Runner.open(adapter, plan.features, limits)).load(plan);
  for (const dataset of exported.checks) {
    const faults = await check(program, dataset, file);
    if (faults.length) return ["fail", faults.join("\n")];
  }
  if (plan.passes.some((pass) => !pass.prepare)) {
    await load(program, exported.checks[0], file);
    const { time, noise } = await measure(program, software, plan.buffers.filter((b) => b.output).map((b) => b.name));
    const rate = exported.flops ? [exported.flops, "GFLOP/s"] : [exported.bytes, "GB/s"];
    const figure = (value) => value.toLocaleString("en", { maximumSignificantDigits: 3 });
    fact("Speed", `${figure(time)} us ±${(noise * 100).toFixed(1)}%, ${figure(rate[0] / time / 1e3)} ${rate[1]}${software ? " (software)" : ""}`);
  }
  return ["pass", program.warnings.map((w) => `warning: pass ${w.step + 1}, line ${w.line}: ${w.message}`).join("\n")];
}

runCase()
  .catch((error) => ["error", error.message])
  .then(([status, reason]) => {
    document.getElementById("reason").textContent = reason;
    Object.assign(document.getElementById("verdict"), { textContent: status.toUpperCase(), className: status });
  });
