// Checks what a program wrote, by the rule in plan.json. It is kconsole's rule, without its diagnosis.
"use strict";

const POISON = { input: 0x7fe97fe9, output: 0x7fda7fda, scratch: 0x7fcb7fcb };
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
  return Math.ceil((elementCount(buffer) * (buffer.dtype === "float16" ? 2 : 4)) / 4) * 4;
}

function decode(data, buffer) {
  const count = elementCount(buffer);
  if (buffer.dtype === "float16") return Float32Array.from(new Uint16Array(data, 0, count), halfToFloat);
  const Type = buffer.dtype === "float32" ? Float32Array : buffer.dtype.startsWith("int") ? Int32Array : Uint32Array;
  return new Type(data, 0, count);
}

function passes(got, want, rule, each, format) {
  if (Number.isNaN(want)) return rule.nan && Number.isNaN(got);
  if (rule.sameBits) return Object.is(got, want);
  if (got === want) return true;
  if (!Number.isFinite(got) || !Number.isFinite(want)) return false;
  const ulp = format ? 2 ** (Math.max(Math.floor(Math.log2(Math.abs(want))), format.least) - format.digits) : 1;
  let allowed = rule.absolute + (each > 0 ? each : 0) + rule.relative * Math.abs(want) + rule.ulps * ulp;
  if (rule.atLeastOneUlp) allowed = Math.max(allowed, ulp);
  return Math.abs(got - want) <= allowed || (rule.flush && got === 0 && Math.abs(want) - allowed < 2 ** format.least);
}

// Runs the program on one set of inputs, and returns what is wrong, a line for each buffer.
async function check(program, dataset, file) {
  const { buffers } = program.plan;
  const wanted = new Map();
  for (const buffer of buffers) {
    program.fill(buffer.name, POISON[buffer.role]);
    if (buffer.role === "input") program.write(buffer.name, 0, await file(dataset.inputs[buffer.name]));
    if (buffer.role !== "output") continue;
    const data = await file(dataset.outputs[buffer.name].file);
    wanted.set(buffer.name, decode(data, buffer));
    // The poison is a NaN, so where one is expected it would hide a missing write.
    if (wanted.get(buffer.name).some(Number.isNaN)) {
      const under = new (buffer.dtype === "float16" ? Uint16Array : Uint32Array)(data.slice(0));
      wanted.get(buffer.name).forEach((want, i) => (under[i] = Number.isNaN(want) ? 0 : POISON.output));
      program.write(buffer.name, 0, under);
    }
  }
  await program.run();

  const faults = [];
  for (const buffer of buffers.filter((b) => b.role !== "input")) {
    const data = await program.read(buffer.name, 0, buffer.bytes);
    if (new Uint32Array(data, dataBytes(buffer)).some((word) => word !== POISON[buffer.role])) {
      faults.push(`${buffer.name}: written past the end.`);
    }
    if (buffer.role !== "output") continue;
    const { rule, allowances } = dataset.outputs[buffer.name];
    const each = allowances ? new Float64Array(await file(allowances)) : null;
    const got = decode(data, buffer), want = wanted.get(buffer.name);
    let wrong = 0, first;
    for (let i = 0; i < want.length; i++) {
      if (!passes(got[i], want[i], rule, each?.[i], FLOAT_FORMATS[buffer.dtype]) && !wrong++) first = i;
    }
    if (wrong) {
      faults.push(`${buffer.name}: ${wrong} of ${want.length} elements are wrong. The first is at ${first}: got ${got[first]}, wanted ${want[first]}.`);
    }
  }
  return faults;
}
