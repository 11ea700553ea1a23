// Each invocation has a task to itself, and its neighbours have the next ones. shared.wgsl is the
// other way to join the kernels of this folder.

const WIDTH = 64u;
const IS_SHARED = false;
// An invocation takes every `STEP`th element of its task, from `first_element`.
const STEP = 1u;

fn task_of(group: u32, lane: u32) -> u32 {
    return group * WIDTH + lane;
}

fn first_element(lane: u32) -> u32 {
    return 0u;
}

// The sum, or the maximum, over the invocations of a task.
fn across(value: f32, lane: u32, is_max: bool) -> f32 {
    return value;
}
