// Checks what a program wrote, by the rule in plan.json. It is kconsole's rule, without its diagnosis.
"use strict";

const POISON = { input: 0x7fe97fe9, table: 0x7fe97fe9, output: 0x7fda7fda, scratch: 0x7fcb7fcb };
const FILLINGS = ["zeros", "the lowest value", "the highest value"];
const FLOAT_FORMATS = { float32: { digits: 23, least: -126 }, float16: { digits: 10, least: -14 } };

function halfToFloat(bits) {
  const exponent = (bits >> 10) & 31, fraction = bits & 1023, sign = bits >> 15 ? -1 : 1;
  if (exponent === 31) return fraction ? NaN : sign * Infinity;
  return sign * (exponent ? 1024 + fraction : 2 * fraction) * 2 ** (exponent - 25);
}

function elementCount(buffer) {
  return buffer.shape.reduce((product, extent) => product * extent, 1);
}

function dataBytes(buffer) {
  return Math.ceil((elementCount(buffer) * buffer.elementBytes) / 4) * 4;
}

function decode(data, buffer) {
  const count = elementCount(buffer);
  if (buffer.dtype === "float16") return Float32Array.from(new Uint16Array(data, 0, count), halfToFloat);
  const integers = buffer.dtype.startsWith("int") ? { 1: Int8Array, 4: Int32Array, 8: BigInt64Array } : { 1: Uint8Array, 4: Uint32Array };
  const Type = buffer.dtype === "float32" ? Float32Array : integers[buffer.elementBytes];
  return new Type(data, 0, count);
}

// `kept`: the op writes in place, and leaves this element as it was.
function passes(got, want, rule, each, kept, format) {
  if (typeof want === "bigint") return Math.abs(Number(got - want)) <= (kept ? 0 : rule.absolute + rule.relative * Math.abs(Number(want)));
  if (Number.isNaN(want)) return rule.nan && Number.isNaN(got);
  if (rule.sameBits) return Object.is(got, want);
  if (got === want) return true;
  if (!Number.isFinite(got) || !Number.isFinite(want)) return false;
  const ulp = format ? 2 ** (Math.max(Math.floor(Math.log2(Math.abs(want))), format.least) - format.digits) : 1;
  let allowed = rule.absolute + (each > 0 ? each : 0) + rule.relative * Math.abs(want) + rule.ulps * ulp;
  if (rule.atLeastOneUlp) allowed = Math.max(allowed, ulp);
  if (kept) allowed = 0;
  return Math.abs(got - want) <= allowed || (rule.flush && got === 0 && Math.abs(want) - allowed < 2 ** format.least);
}

function outputOf(buffer) {
  return buffer.role === "output" ? buffer.name : buffer.output;
}

// Poisons every buffer, uploads the inputs and tables, and runs the preparation. A filling goes into outputs and scratch.
async function load(program, dataset, file, filling = null) {
  for (const buffer of program.plan.buffers) {
    if (filling && ["output", "scratch"].includes(buffer.role)) {
      program.fill(buffer.name, fillingWord(filling, buffer));
      program.write(buffer.name, dataBytes(buffer), new Uint32Array((buffer.bytes - dataBytes(buffer)) / 4).fill(POISON[buffer.role]));
      continue;
    }
    program.fill(buffer.name, POISON[buffer.role]);
    if (buffer.role === "input") program.write(buffer.name, 0, await file(dataset.inputs[buffer.name]));
    if (buffer.role === "table") program.write(buffer.name, 0, await file(buffer.file));
    if (buffer.role !== "output") continue;
    // Where the poison is a right answer, as a NaN or a byte can be, it would hide a missing write.
    const data = await file(dataset.outputs[buffer.name].file), want = decode(data, buffer);
    if (buffer.elementBytes === 1) {
      program.write(buffer.name, 0, new Uint8Array(data).map((byte) => ~byte));
    } else if (want.some(Number.isNaN)) {
      const under = new (buffer.dtype === "float16" ? Uint16Array : Uint32Array)(data.slice(0));
      want.forEach((value, i) => (under[i] = Number.isNaN(value) ? 0 : POISON.output));
      program.write(buffer.name, 0, under);
    }
  }
  await program.run(true);
}

// The word that fills a buffer with zeros, or with an end of its dtype's range.
function fillingWord(filling, { dtype, elementBytes }) {
  const signed = elementBytes === 1 ? [0x80808080, 0x7f7f7f7f] : [0x80000000, 0x7fffffff];
  const floats = { float32: [0xff7fffff, 0x7f7fffff], float16: [0xfbfffbff, 0x7bff7bff] };
  const ends = floats[dtype] ?? (dtype.startsWith("int") ? signed : [0, 0xffffffff]);
  return [0, ...ends][FILLINGS.indexOf(filling)];
}

// Runs the program on one set of inputs, from poison and then from each filling. Returns what is wrong, as lines.
async function check(program, dataset, file) {
  for (const filling of [null, ...FILLINGS]) {
    await load(program, dataset, file, filling);
    await program.run();
    const faults = await inspect(program, dataset, file);
    if (faults.length) return filling ? [...faults, `Earlier runs were right. In this one the outputs and scratch started as ${filling}.`] : faults;
  }
  return [];
}

// What is wrong after a run, a line for each buffer.
async function inspect(program, dataset, file) {
  const faults = [];
  for (const buffer of program.plan.buffers.filter((b) => b.role === "scratch" || outputOf(b))) {
    const data = await program.read(buffer.name, 0, buffer.bytes), name = outputOf(buffer);
    if (new Uint32Array(data, dataBytes(buffer)).some((word) => word !== POISON[buffer.role])) {
      faults.push(`${name ?? buffer.name}: written past the end.`);
    }
    if (!name) continue;
    const output = dataset.outputs[name];
    const each = output.allowances ? new Float64Array(await file(output.allowances)) : null;
    const kept = output.kept ? new Uint8Array(await file(output.kept)) : null;
    const got = decode(data, buffer), want = decode(await file(output.file), buffer);
    let wrong = 0, first;
    for (let i = 0; i < want.length; i++) {
      if (!passes(got[i], want[i], output.rule, each?.[i], kept?.[i], FLOAT_FORMATS[buffer.dtype]) && !wrong++) first = i;
    }
    if (wrong) {
      faults.push(`${name}: ${wrong} of ${want.length} elements are wrong. The first is at ${first}: got ${got[first]}, wanted ${want[first]}.`);
    }
  }
  return faults;
}
