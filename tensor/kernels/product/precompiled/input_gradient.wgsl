const LEFT_DEPTH_IS_ADJACENT = false;
const RIGHT_DEPTH_IS_ADJACENT = false;

@compute @workgroup_size(INVOCATIONS)
fn conv2d_input_gradient(@builtin(workgroup_id) group: vec3u, @builtin(local_invocation_index) local: u32) {
    multiply_tiles(group, local);
}

@compute @workgroup_size(THIN_INVOCATIONS)
fn conv2d_input_gradient_thin(@builtin(workgroup_id) group: vec3u, @builtin(local_invocation_index) local: u32) {
    multiply_thin(group, local);
}
