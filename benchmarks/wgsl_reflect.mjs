// Runs wgsl_reflect's detectRaces on the row norm, and prints its CPU seconds. sanitizer.py starts it.

import { readFileSync } from "node:fs";
import { pathToFileURL } from "node:url";

const [folder, shader, rows, cols] = process.argv.slice(2).map((word, n) => (n < 2 ? word : Number(word)));
const { detectRaces } = await import(pathToFileURL(`${folder}/node_modules/wgsl_reflect/wgsl_reflect.module.js`));
const code = readFileSync(shader, "utf8");

const src = Float32Array.from({ length: rows * cols }, (_, n) => Math.sin(n));
const weight = new Float32Array(cols).fill(2);
const dst = new Float32Array(rows * cols);
const params = new ArrayBuffer(16);
new Uint32Array(params)[0] = cols;
new Float32Array(params)[1] = 1e-5;

const started = process.cpuUsage();
const { races, errors } = detectRaces(code, "main", [rows, 1, 1], {
  0: { 0: src, 1: weight, 2: dst, 3: { uniform: params } },
});
const { user, system } = process.cpuUsage(started);

const last = src.subarray((rows - 1) * cols);
const want = (2 * last.at(-1)) / Math.sqrt(last.reduce((sum, x) => sum + x * x, 0) / cols + 1e-5);
if (races.length || errors.length || !(Math.abs(dst.at(-1) - want) < 1e-4)) {
  throw new Error(`wgsl_reflect gave ${dst.at(-1)} for ${want}, with ${races.length} races. ${errors}`);
}
console.log((user + system) / 1e6);
