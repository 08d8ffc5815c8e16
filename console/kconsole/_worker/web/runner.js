// Executes kconsole's plans on WebGPU. The browser back end and exported pages both use it.
"use strict";

const CHUNK_BYTES = 16 << 20;
const KEPT_PIPELINES = 256;

class CompileError extends Error {
  constructor(diagnostics) {
    super(diagnostics.map((d) => `pass ${d.step + 1}, line ${d.line}: ${d.message}`).join("\n"));
    this.diagnostics = diagnostics;
  }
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
    this.queries = device.features.has("timestamp-query") ? device.createQuerySet({ type: "timestamp", count: 2 }) : null;
    this.stamps = device.createBuffer({ size: 16, usage: GPUBufferUsage.QUERY_RESOLVE | GPUBufferUsage.COPY_SRC });
    this.staging = device.createBuffer({ size: CHUNK_BYTES, usage: GPUBufferUsage.COPY_DST | GPUBufferUsage.MAP_READ });
    // Every dispatch also holds this buffer, which no shader sees, so that runs cannot overlap.
    this.barrierLayout = device.createBindGroupLayout({ entries: [{ binding: 0, visibility: 0, buffer: { type: "storage" } }] });
    this.barrier = device.createBindGroup({ layout: this.barrierLayout, entries: [{ binding: 0, resource: { buffer: this.storage(16) } }] });
  }

  storage(size) {
    return this.device.createBuffer({ size, usage: GPUBufferUsage.STORAGE | GPUBufferUsage.COPY_SRC | GPUBufferUsage.COPY_DST });
  }

  async compile(pass) {
    const { device } = this;
    device.pushErrorScope("validation");
    const module = device.createShaderModule({ code: pass.wgsl });
    const types = ["uniform", ...pass.bindings.map((b) => (b.writable ? "storage" : "read-only-storage"))];
    const layout = device.createBindGroupLayout({
      entries: types.map((type, binding) => ({ binding, visibility: GPUShaderStage.COMPUTE, buffer: { type } })),
    });
    const pipeline = device.createComputePipeline({
      layout: device.createPipelineLayout({ bindGroupLayouts: [layout, this.barrierLayout] }),
      compute: { module, entryPoint: pass.entryPoint },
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
    return { pipeline, layout, messages };
  }

  async load(plan) {
    const compiled = [];
    for (const pass of plan.passes) {
      if (this.pipelines.size > KEPT_PIPELINES) this.pipelines.clear();
      if (!this.pipelines.has(pass.wgsl)) this.pipelines.set(pass.wgsl, await this.compile(pass));
      compiled.push(this.pipelines.get(pass.wgsl));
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
}

class Program {
  constructor(runner, plan, compiled, warnings) {
    Object.assign(this, { runner, device: runner.device, plan, compiled, warnings, sets: [], groups: [], turn: 0 });
    this.uniforms = plan.passes.map((pass) => {
      const buffer = this.device.createBuffer({ size: pass.uniform.length * 4, usage: GPUBufferUsage.UNIFORM | GPUBufferUsage.COPY_DST });
      this.device.queue.writeBuffer(buffer, 0, new Uint32Array(pass.uniform));
      return buffer;
    });
    this.addSet();
  }

  addSet() {
    const buffers = new Map(this.plan.buffers.map((b) => [b.name, this.runner.storage(b.bytes)]));
    this.sets.push(buffers);
    this.groups.push(this.plan.passes.map((pass, step) => this.device.createBindGroup({
      layout: this.compiled[step].layout,
      entries: [
        { binding: 0, resource: { buffer: this.uniforms[step] } },
        ...pass.bindings.map((b) => ({ binding: b.binding, resource: { buffer: buffers.get(b.buffer), offset: b.offset, size: b.bytes } })),
      ],
    })));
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

  encode(first, runs, timestampWrites) {
    const encoder = this.device.createCommandEncoder();
    const commands = encoder.beginComputePass({ timestampWrites });
    commands.setBindGroup(1, this.runner.barrier);
    for (let turn = first; turn < first + runs; turn++) {
      this.plan.passes.forEach((pass, step) => {
        commands.setPipeline(this.compiled[step].pipeline);
        commands.setBindGroup(0, this.groups[turn % this.groups.length][step]);
        commands.dispatchWorkgroups(...pass.workgroups);
      });
    }
    commands.end();
    return encoder;
  }

  async run() {
    await this.runner.finish(this.encode(0, 1));
  }

  async replicate(copies) {
    const encoder = this.device.createCommandEncoder();
    while (this.sets.length < copies) {
      for (const [name, buffer] of this.addSet()) encoder.copyBufferToBuffer(this.sets[0].get(name), 0, buffer, 0, buffer.size);
    }
    await this.runner.finish(encoder);
  }

  // Microseconds for `runs` runs: by the wall clock, and by the device's if it has one.
  async time(runs) {
    const { queries: querySet, stamps } = this.runner;
    const ends = querySet ? { querySet, beginningOfPassWriteIndex: 0, endOfPassWriteIndex: 1 } : undefined;
    const encoder = this.encode(this.turn, runs, ends);
    this.turn += runs;
    if (querySet) encoder.resolveQuerySet(querySet, 0, 2, stamps, 0);
    const start = performance.now();
    const [first, last] = new BigUint64Array(await this.runner.finish(encoder));
    return { wall: (performance.now() - start) * 1e3, device: querySet ? Number(last - first) / 1e3 : null };
  }

  release() {
    for (const buffers of this.sets) buffers.forEach((buffer) => buffer.destroy());
  }
}
