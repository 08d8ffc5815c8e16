// A copy through a table of indices that the first pass writes, with the grid of the second.
@group(0) @binding(0) var<storage> x: array<f32>;
@group(0) @binding(1) var<storage, read_write> y: array<f32>;
@group(0) @binding(2) var<storage, read_write> indices: array<u32>;
@group(0) @binding(3) var<storage, read_write> grid: array<u32>;

@compute @workgroup_size(64)
fn number(@builtin(global_invocation_id) id: vec3<u32>) {
    let count = arrayLength(&indices);
    if (id.x < count) { indices[id.x] = count - 1u - id.x; }
    if (id.x == count / 3u) {
        grid[0] = (count + 63u) / 64u;
        grid[1] = 1u;
        grid[2] = 1u;
    }
}

@compute @workgroup_size(64)
fn gather(@builtin(global_invocation_id) id: vec3<u32>) {
    let count = arrayLength(&y);
    if (id.x < count) { y[count - 1u - id.x] = x[indices[id.x]]; }
    if (id.x < count && count > 1000u) { _ = x[indices[(id.x + count / 3u) % count]]; }
}
