// Transpose of a square matrix through a tile. Without PADDING, a column of the tile lies in one bank.

@group(0) @binding(0) var<storage> x: array<f32>;
@group(0) @binding(1) var<storage, read_write> y: array<f32>;

override PADDING: u32;
var<workgroup> tile: array<f32, 32 * (32 + PADDING)>;

@compute @workgroup_size(32, 8)
fn main(
    @builtin(workgroup_id) group: vec3<u32>,
    @builtin(num_workgroups) grid: vec3<u32>,
    @builtin(local_invocation_id) local: vec3<u32>,
) {
    let side = grid.x * 32;
    for (var row = local.y; row < 32; row += 8) {
        tile[row * (32 + PADDING) + local.x] = x[(group.y * 32 + row) * side + group.x * 32 + local.x];
    }
    workgroupBarrier();
    for (var row = local.y; row < 32; row += 8) {
        y[(group.x * 32 + row) * side + group.y * 32 + local.x] = tile[local.x * (32 + PADDING) + row];
    }
}
