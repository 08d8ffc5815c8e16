// Executes kconsole's plans on WebGPU. The browser back end and exported pages both use it.
"use strict";

const CHUNK_BYTES = 16 << 20;
const KEPT_PIPELINES = 256;
const MAX_STAMPED = 2048;

class CompileError extends Error {
  constructor(diagnostics) {
    super(diagnostics.map((d) => `pass ${d.step + 1}, line ${d.line}: ${d.message}`).join("\n"));
    this.diagnostics = diagnostics;
  }
}

// The entries of each of a pass's bind groups, or of their layouts.
function byGroup(pass, barrier, uniform, storage) {
  const count = Math.max(0, ...[...pass.uniforms, ...pass.bindings].map((b) => b.group)) + 1;
  const groups = Array.from({ length: count }, () => []);
  groups[0].push({ binding: pass.barrierBinding, ...barrier });
  pass.uniforms.forEach((u, index) => groups[u.group].push({ binding: u.binding, ...uniform(index) }));
  pass.bindings.forEach((b) => groups[b.group].push({ binding: b.binding, ...storage(b) }));
  return groups;
}

// Each as its component type, result type, m, n, k, and the fewest and most lanes of a subgroup.
function subgroupMatrices({ info }) {
  return Array.from(info.subgroupMatrixConfigs ?? [], (c) => [
    c.componentType, c.resultComponentType, c.M, c.N, c.K, c.minSubgroupSize ?? info.subgroupMinSize, c.maxSubgroupSize ?? info.subgroupMaxSize,
  ]);
}

class Runner {
  static async open(adapter, features, limits) {
    const stamps = adapter.features.has("timestamp-query") ? ["timestamp-query"] : [];
    return new Runner(await adapter.requestDevice({ requiredFeatures: [...features, ...stamps], requiredLimits: limits }));
  }

  constructor(device) {
    this.device = device;
    this.failure = null;
    device.lost.then((info) => (this.failure ??= `the device was lost: ${info.message}`));
    device.onuncapturederror = (event) => (this.failure ??= event.error.message);
    this.pipelines = new Map();
    this.queries = device.features.has("timestamp-query") ? device.createQuerySet({ type: "timestamp", count: 2 * MAX_STAMPED }) : null;
    this.stamps = device.createBuffer({ size: 16 * MAX_STAMPED, usage: GPUBufferUsage.QUERY_RESOLVE | GPUBufferUsage.COPY_SRC });
    this.lastTick = 1n; // A timestamp of 0 was never written.
    this.staging = device.createBuffer({ size: CHUNK_BYTES, usage: GPUBufferUsage.COPY_DST | GPUBufferUsage.MAP_READ });
    // Every dispatch also holds this buffer, which no shader sees, so that runs cannot overlap.
    this.barrier = this.storage(16);
  }

  storage(size, usage = 0) {
    return this.device.createBuffer({ size, usage: usage | GPUBufferUsage.STORAGE | GPUBufferUsage.COPY_SRC | GPUBufferUsage.COPY_DST });
  }

  async compile({ wgsl, entryPoint, constants, groups }) {
    const { device } = this;
    device.pushErrorScope("validation");
    const module = device.createShaderModule({ code: wgsl });
    const layouts = groups.map((entries) => device.createBindGroupLayout({ entries }));
    const pipeline = device.createComputePipeline({
      layout: device.createPipelineLayout({ bindGroupLayouts: layouts }),
      compute: { module, entryPoint, constants },
    });
    const refusal = await device.popErrorScope();
    const messages = [];
    for (const { type, lineNum, message } of (await module.getCompilationInfo()).messages) {
      const severity = type === "info" ? messages.at(-1)?.severity : type; // A note explains the message before it.
      if (severity) messages.push({ severity, line: lineNum || null, message: (type === "info" ? "note: " : "") + message });
    }
    if (refusal && !messages.some((m) => m.severity === "error")) {
      messages.push({ severity: "error", line: null, message: refusal.message });
    }
    return { pipeline, layouts, messages };
  }

  async load(plan) {
    const compiled = [];
    for (const pass of plan.passes) {
      if (this.pipelines.size > KEPT_PIPELINES) this.pipelines.clear();
      const entry = (type) => ({ visibility: GPUShaderStage.COMPUTE, buffer: { type } });
      const groups = byGroup(pass, { ...entry("storage"), visibility: 0 }, () => entry("uniform"), (b) => entry(b.writable ? "storage" : "read-only-storage"));
      const wanted = { wgsl: pass.wgsl, entryPoint: pass.entryPoint, constants: pass.constants, groups };
      const key = JSON.stringify(wanted);
      if (!this.pipelines.has(key)) this.pipelines.set(key, await this.compile(wanted));
      compiled.push(this.pipelines.get(key));
    }
    const diagnostics = compiled.flatMap((c, step) => (compiled.indexOf(c) === step ? c.messages.map((m) => ({ step, ...m })) : []));
    if (diagnostics.some((d) => d.severity === "error")) throw new CompileError(diagnostics);
    return new Program(this, plan, compiled, diagnostics);
  }

  // Submits, waits, and returns a part of a buffer as the commands left it.
  async finish(encoder, source = this.stamps, offset = 0, size = 16) {
    encoder.copyBufferToBuffer(source, offset, this.staging, 0, size);
    this.device.queue.submit([encoder.finish()]);
    try {
      await this.staging.mapAsync(GPUMapMode.READ, 0, size);
    } catch (error) {
      this.failure ??= error.message;
    }
    if (this.failure) throw new Error(this.failure);
    const data = this.staging.getMappedRange(0, size).slice(0);
    this.staging.unmap();
    return data;
  }

  // The microseconds that so many pairs of timestamps span, or nothing where they are stale or missing.
  // The commands that wrote them must have completed: Metal resolves old values in their command buffer.
  async spans(count) {
    if (!this.queries) return [];
    const encoder = this.device.createCommandEncoder();
    encoder.resolveQuerySet(this.queries, 0, 2 * count, this.stamps, 0);
    const ticks = new BigUint64Array(await this.finish(encoder, this.stamps, 0, 16 * count));
    const sorted = ticks.slice().sort(), before = this.lastTick;
    this.lastTick = sorted.at(-1) || before;
    if (sorted[0] < before || sorted.at(-1) === before) return [];
    return Array.from({ length: count }, (_, n) => Number(ticks[2 * n + 1] - ticks[2 * n]) / 1e3);
  }
}

class Program {
  constructor(runner, plan, compiled, warnings) {
    Object.assign(this, { runner, device: runner.device, plan, compiled, warnings, sets: [], groups: [], kept: new Map(), turn: 0 });
    this.uniforms = plan.passes.map((pass) => pass.uniforms.map(({ words }) => {
      const buffer = this.device.createBuffer({ size: words.length * 4, usage: GPUBufferUsage.UNIFORM | GPUBufferUsage.COPY_DST });
      this.device.queue.writeBuffer(buffer, 0, new Uint32Array(words));
      return buffer;
    }));
    this.addSet();
  }

  addSet() {
    const usage = (name) => (this.plan.passes.some((pass) => pass.workgroups === name) ? GPUBufferUsage.INDIRECT : 0);
    const buffers = new Map(this.plan.buffers.map((b) => [b.name, this.runner.storage(b.bytes, usage(b.name))]));
    this.sets.push(buffers);
    this.groups.push(this.plan.passes.map((pass, step) => byGroup(
      pass,
      { resource: { buffer: this.runner.barrier } },
      (index) => ({ resource: { buffer: this.uniforms[step][index] } }),
      (b) => ({ resource: { buffer: buffers.get(b.buffer), offset: b.offset, size: b.bytes } }),
    ).map((entries, group) => this.device.createBindGroup({ layout: this.compiled[step].layouts[group], entries }))));
    return buffers;
  }

  write(name, offset, data) {
    this.device.queue.writeBuffer(this.sets[0].get(name), offset, data);
  }

  fill(name, word) {
    const { size } = this.sets[0].get(name);
    const words = new Uint32Array(Math.min(size, CHUNK_BYTES) / 4).fill(word);
    for (let at = 0; at < size; at += CHUNK_BYTES) this.write(name, at, words.subarray(0, (size - at) / 4));
  }

  async read(name, offset, size, copy = 0) {
    const data = new Uint8Array(size);
    for (let at = 0; at < size; at += CHUNK_BYTES) {
      const encoder = this.device.createCommandEncoder();
      const part = await this.runner.finish(encoder, this.sets[copy].get(name), offset + at, Math.min(CHUNK_BYTES, size - at));
      data.set(new Uint8Array(part), at);
    }
    return data.buffer;
  }

  // The set and the step of each dispatch in some runs, or in as many preparations.
  dispatches(first, runs, prepare) {
    const steps = [...this.plan.passes.keys()].filter((step) => this.plan.passes[step].prepare === prepare);
    return Array.from({ length: runs }, (_, run) => steps.map((step) => [(first + run) % this.sets.length, step])).flat();
  }

  encode(encoder, dispatches, timestampWrites) {
    const commands = encoder.beginComputePass({ timestampWrites });
    for (const [set, step] of dispatches) {
      const { workgroups } = this.plan.passes[step];
      commands.setPipeline(this.compiled[step].pipeline);
      this.groups[set][step].forEach((group, index) => commands.setBindGroup(index, group));
      if (Array.isArray(workgroups)) commands.dispatchWorkgroups(...workgroups);
      else commands.dispatchWorkgroupsIndirect(this.sets[set].get(workgroups), 0);
    }
    commands.end();
    return encoder;
  }

  async run(prepare = false) {
    await this.runner.finish(this.encode(this.device.createCommandEncoder(), this.dispatches(0, 1, prepare)));
  }

  async copy(pairs) {
    const encoder = this.device.createCommandEncoder();
    for (const [source, target] of pairs) encoder.copyBufferToBuffer(source, 0, target, 0, target.size);
    await this.runner.finish(encoder);
  }

  async replicate(copies) {
    const added = Array.from({ length: copies - this.sets.length }, () => [...this.addSet()]).flat();
    await this.copy(added.map(([name, buffer]) => [this.sets[0].get(name), buffer]));
  }

  // Sets aside some buffers of the first set, which `restore` puts back into every set.
  async keep(names) {
    this.kept = new Map(names.map((name) => [name, this.runner.storage(this.sets[0].get(name).size)]));
    await this.copy(names.map((name) => [this.sets[0].get(name), this.kept.get(name)]));
  }

  async restore() {
    await this.copy(this.sets.flatMap((buffers) => [...this.kept].map(([name, kept]) => [kept, buffers.get(name)])));
  }

  // Microseconds for `runs` runs: by the wall clock, and by the device's, if it has one, for all or for `each` dispatch.
  async time(runs, prepare = false, each = false) {
    const { queries: querySet } = this.runner;
    const encoder = this.device.createCommandEncoder();
    const dispatches = this.dispatches(this.turn, runs, prepare);
    const spans = each ? dispatches.map((dispatch) => [dispatch]) : [dispatches];
    this.turn += runs;
    spans.forEach((span, n) => {
      this.encode(encoder, span, querySet ? { querySet, beginningOfPassWriteIndex: 2 * n, endOfPassWriteIndex: 2 * n + 1 } : undefined);
    });
    const start = performance.now();
    await this.runner.finish(encoder);
    const wall = (performance.now() - start) * 1e3;
    return { wall, stamped: await this.runner.spans(spans.length) };
  }

  release() {
    for (const buffers of [...this.sets, this.kept]) buffers.forEach((buffer) => buffer.destroy());
  }
}
