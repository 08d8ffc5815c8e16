struct Cell { flags: array<bool, 3>, hits: atomic<i32>, turn: mat3x2<f32> }
struct Table { total: atomic<u32>, cells: array<array<Cell, 5>, 7>, tip: vec3<u32> }
struct Place { @builtin(workgroup_id) group: vec3<u32>, @builtin(local_invocation_index) local: u32 }
alias Here = Place;

override slots: u32 = 8;
var<workgroup> table: Table;
var<workgroup> counts: array<u32, slots * 3u>;
var<workgroup> unreached: array<u32, 100000>;

@group(0) @binding(0) var<storage, read> source: array<f32>;
@group(0) @binding(1) var<storage, read_write> result: array<f32>;

// Each invocation adds all of workgroup memory to its element, and then leaves that memory dirty.
fn copy(i: u32, local: u32) {
    var sum = f32(atomicLoad(&table.total) + table.tip.z);
    for (var n = 0u; n < 35u; n++) {
        let cell = &table.cells[n / 5u][n % 5u];
        sum += f32((*cell).flags[2]) + f32(atomicLoad(&(*cell).hits)) + (*cell).turn[2].y;
    }
    for (var n = 0u; n < slots * 3u; n++) { sum += f32(counts[n]); }
    if (i < arrayLength(&result)) { result[i] = source[i] + sum; }
    workgroupBarrier();
    if (local == 0u) {
        atomicAdd(&table.total, 1u);
        table.tip.z = 1u;
        for (var n = 0u; n < 35u; n++) {
            let cell = &table.cells[n / 5u][n % 5u];
            (*cell).flags[2] = true;
            (*cell).turn[2].y = 1.0;
            atomicAdd(&(*cell).hits, 1);
        }
        for (var n = 0u; n < slots * 3u; n++) { counts[n] = 1u; }
    }
}

@compute @workgroup_size(4, 4)
fn by_parameter(@builtin(workgroup_id) group: vec3<u32>, @builtin(local_invocation_index) local: u32) {
    copy(group.x * 16u + local, local);
}

@compute @workgroup_size(4, 4)
fn by_struct(here: Here) { copy(here.group.x * 16u + here.local, here.local); }

// fn by_id(
@compute @workgroup_size(16) fn /* { */ by_id
(@builtin(global_invocation_id) id: vec3<u32>) { copy(id.x, id.x % 16u); }
