// The product of two matrices, through square tiles in workgroup memory.

struct Extents { M: u32, N: u32, K: u32, _pad: u32 }
struct Uniforms { extents: Extents }

@group(0) @binding(0) var<uniform> uniforms: Uniforms;
@group(1) @binding(0) var<storage> A: array<f32>;
@group(1) @binding(1) var<storage> B: array<f32>;
@group(1) @binding(2) var<storage, read_write> C: array<f32>;

@id(0) override TILE = 16u;
@id(1) override PADDING = 1u;  // Words behind each row of a tile, which spread a column over the banks.

var<workgroup> tileA: array<f32, TILE * (TILE + PADDING)>;
var<workgroup> tileB: array<f32, TILE * (TILE + PADDING)>;

fn at(y: u32, x: u32) -> u32 {
  return y * (TILE + PADDING) + x;
}

@compute @workgroup_size(TILE, TILE)
fn main(@builtin(global_invocation_id) gid: vec3u, @builtin(local_invocation_id) lid: vec3u) {
  let e = uniforms.extents;
  let row = gid.y;
  let col = gid.x;

  var total = 0.0;
  for (var k0 = 0u; k0 < e.K; k0 += TILE) {
    var a = 0.0;
    var b = 0.0;
    if row < e.M && k0 + lid.x < e.K { a = A[row * e.K + k0 + lid.x]; }
    if k0 + lid.y < e.K && col < e.N { b = B[(k0 + lid.y) * e.N + col]; }
    tileA[at(lid.y, lid.x)] = a;
    tileB[at(lid.y, lid.x)] = b;
    workgroupBarrier();

    var part = 0.0;
    for (var k = 0u; k < TILE; k++) {
      part += tileA[at(lid.y, k)] * tileB[at(k, lid.x)];
    }
    total += part;
    workgroupBarrier();
  }
  if row < e.M && col < e.N { C[row * e.N + col] = total; }
}
