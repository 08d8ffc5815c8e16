// What the random programs leave out. Each invocation writes its own row of `out`.
enable f16;

struct Inputs { @builtin(local_invocation_id) local: vec3u, @builtin(num_workgroups) grid: vec3u }
struct Params { scale: f32, turn: mat3x2f, @align(16) taps: array<vec4i, 2> }
struct Pair { flag: bool, halves: vec3h }
struct Table { total: atomic<i32>, rows: array<vec3u> }
alias Row = array<u32, COLUMNS>;
alias Counter = ptr<private, u32>;

const COLUMNS = 32;
const WEIGHTS = array(0.5, 1.5, 2.5);
@id(7) override width: u32;
override doubled = width * 2;
override enabled = false;

@group(0) @binding(0) var<storage, read_write> out: array<Row>;
@group(0) @binding(1) var<storage, read_write> table: Table;
@group(0) @binding(2) var<uniform> params: Params;
var<workgroup> pairs: array<Pair, doubled>;
var<workgroup> leader: vec2u;
var<workgroup> ticket: atomic<u32>;
var<private> calls = 10u;

fn bump(counter: Counter) -> bool { *counter += 1; return *counter % 2 == 0; }
fn twice(x: u32) -> u32 { return 2 * x; }
fn step(x: u32) -> u32 { return x + 100; }

fn first_factor(n: u32) -> u32 {
    for (var a = 2u; a < n; a++) {
        for (var b = 2u; ; b++) {
            if a * b == n { return a; } else if a * b > n { break; }
        }
    }
    return n;
}

@compute @workgroup_size(width, 2)
fn main(in: Inputs, @builtin(workgroup_id) group: vec3u, @builtin(local_invocation_index) i: u32) {
    const HALF = COLUMNS / 2;
    const_assert HALF == 16;
    let n = (group.x + in.grid.x * (group.y + in.grid.y * group.z)) * doubled + i;
    let row = &out[n];
    row[0] = in.local.x + 10 * in.local.y + u32(enabled) * 1000;
    row[1] = arrayLength(&table.rows) + table.rows[n % 3].z;
    row[2] = bitcast<u32>((params.turn * vec3(f32(n), 1, 2)).y * params.scale) ^ u32(params.taps[n % 2][i % 4]);
    row[3] = first_factor(n) + twice(twice(n) + twice(1)) + step(n);
    if n % 3 == 0 && bump(&calls) || n % 5 == 0 { calls *= 2; }
    row[4] = calls;

    var squares: array<array<u32, 4>, HALF / 4>;
    for (var k = 0u; k <= n % 16; k++) { squares[k / 4][(k + n) % 4] = k * k; }
    let before = squares;
    let line = squares[1];
    squares[1][n % 4] = 999;
    row[5] = before[1][n % 4] + line[n % 4] + squares[1][2];

    pairs[i] = Pair(n % 3 == 1, vec3h(f16(i), 0.5, 2));
    if i == 0 { leader = vec2(n, 7); atomicStore(&ticket, 5); }
    let first = workgroupUniformLoad(&leader);
    let other = pairs[doubled - 1 - i];
    row[6] = first.x * first.y + u32(other.flag) + u32(other.halves.x * 4);
    row[7] = u32(dot(other.halves.zyx, vec3(1, 2, 3)) + (mat2x3h(other.halves, other.halves) * vec2(2, 1)).z);

    if i == 1 {
        let missed = atomicCompareExchangeWeak(&ticket, 4, 9);
        row[8] = missed.old_value + u32(missed.exchanged) + atomicExchange(&ticket, 6) + atomicAnd(&ticket, 3);
    }
    workgroupBarrier();
    row[9] = atomicLoad(&ticket);
    atomicMin(&table.total, 3 - i32(n));

    let x = f32(n) * 1.25 - 7;
    row[10] = u32(frexp(x).exp + 9) + u32(abs(frexp(x).fract) * 256) + u32(abs(modf(x).fract) * 4);
    row[11] = u32(x * 1e9) >> 8;
    row[12] = u32(i32(x * 1e9) >> 8);
    row[13] = u32(WEIGHTS[n % 3] * 2) + u32(1 << (n % 8)) + u32(-i32(n) / 4) + u32(-i32(n) % 4);
    var kept = 0u;
    for (var k = 0u; k < 6; k++) {
        var fresh = vec2u();
        fresh[k % 2] += n;
        switch (k + n) % 4 {
            case 0: { continue; }
            case 1, default: { if k > 3 { break; } kept += fresh.x; }
            case 3: { let kept = 1u; fresh.y += kept; }
        }
        kept += fresh.y;
    }
    row[14] = kept;
    _ = &table;
}
