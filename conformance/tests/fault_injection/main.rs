//! Each injected fault fails the case that is there to catch it.

mod defects;
mod faulty;
mod queues;

use faulty::Fault::{self, *};
use tripod_conformance::{Outcome, assert_conforms, cases};

#[track_caller]
fn assert_caught(fault: Fault, name: &str, symptom: &str) {
    let case = cases()
        .iter()
        .find(|case| case.name() == name)
        .expect("there is no such case");
    match case.run(&faulty::open(fault)) {
        Outcome::Failed(reason) => assert!(
            reason.contains(symptom),
            "{name} failed otherwise: {reason}"
        ),
        other => panic!("{name} let {fault:?} through: {other:?}"),
    }
}

/// The device conforms when it has no fault, so each failure below comes from the fault.
#[test]
fn lazy_streams_alone_conform() {
    assert_conforms(&faulty::open(Fault::None));
}

#[test]
#[should_panic(expected = "fails 2 of")]
fn assert_conforms_reports_failures() {
    assert_conforms(&faulty::open(ListsDefect));
}

#[test]
fn names_are_unique_and_start_with_their_group() {
    let mut names = std::collections::HashSet::new();
    for case in cases() {
        assert!(names.insert(case.name()), "{case:?} appears twice");
        assert_eq!(case.name().split_once('/').unwrap().0, case.group());
    }
}

macro_rules! caught {
    ($($test:ident: $fault:expr, $case:literal, $symptom:literal;)+) => {$(
        #[test]
        fn $test() {
            assert_caught($fault, $case, $symptom);
        }
    )+};
}

caught! {
    dropped_last_workgroup: DropsLastWorkgroup, "ids/long_grid_in_x.built", "element 65535 is 0";
    ignored_third_axis: IgnoresThirdAxis, "ids/grid_of_three_axes.built", "element 1517 is 0";
    repeated_launch: LaunchesTwice, "contract/launches_run_in_order.built", "are wrong";
    stale_uniforms: StaleUniforms, "contract/launches_run_in_order.source", "are wrong";
    ignored_overrides: IgnoresOverrides, "ids/workgroup_7.built", "are wrong";

    dirty_new_memory: DirtyNewMemory, "contract/new_memory_is_zero", "not 0";
    fill_with_one_byte: FillsWithOneByte, "contract/fills", "are wrong";
    binding_at_the_pooled_length: BindsAtPooledLength,
        "contract/pooled_buffers_bind_at_their_own_length.built", "is [1024, 64], not [1001, 3]";
    read_past_a_binding: BindsOneWordMore, "indexes/load_scalars_out_of_range.built", "not None";
    write_past_a_binding: BindsOneWordMore, "indexes/store_scalars_out_of_range.built", "memory after a binding";
    ignored_binding_offsets: IgnoresBindingOffsets, "contract/ranges_bind.built", "are wrong";
    ignored_copy_offsets: IgnoresCopyOffsets, "contract/copies", "are wrong";

    reordered_copies: ReordersCopies, "contract/transfers_run_in_order", "are wrong";
    reordered_writes: ReordersWrites, "contract/launches_and_transfers_run_in_order.built", "are wrong";
    read_that_does_not_wait: ReadsWithoutWaiting, "contract/round_trips", "are wrong";
    ignored_wait_before_a_read: IgnoresWaits, "contract/reads_wait_for_other_streams.built", "are wrong";
    ignored_wait_before_a_write: IgnoresWaits, "contract/writes_wait_for_other_streams.built", "are wrong";
    ignored_wait_before_reuse: IgnoresWaits, "contract/pooled_memory_waits_for_its_last_stream.built", "not 7";
    ignored_wait_for_an_event: IgnoresWaits, "contract/events_order_work.built", "finished before an event";
    events_that_time_nothing: TimesNothing, "contract/events_time_work.built", "took 0ns";
    profiles_that_time_nothing: TimesNothing, "contract/profiles_time_only_the_work", "took 0ns";

    ties_that_round_up: Miscompiles("round(", "floor(0.5 + "), "arithmetic/f32_round.built", "gave 1.0";
    coarse_exp: Miscompiles("exp(x)", "exp(x) * 1.000001"), "arithmetic/exp.built", "within";
    exp_that_hides_nan: Miscompiles("exp(x)", "select(0.0, exp(x), x == x)"), "arithmetic/exp.built", "not NaN";
    logical_shift_of_signed: Miscompiles("a >> right", "T(left >> right)"), "arithmetic/i32_shift_right.built", "gave";
    ignored_alignment: Miscompiles("@align(32)", ""), "layout/member_offsets.built", "are wrong";
    no_short_circuit: Miscompiles(" && ", " & "), "control/short_circuits.built", "gave";
    loops_cut_short: Miscompiles("i < input[id.x]", "i < min(input[id.x], 65535)"),
        "control/long_loops.built", "are wrong";
    dirty_workgroup_memory: Miscompiles("if local >= group.x * 9", ""), "barriers/partly_written.built", "are wrong";
    swapped_atomics: Miscompiles("atomicMin", "atomicMax"), "atomics/workgroup_i32_contended.built", "are wrong";
    carry_lost_between_words: Miscompiles("put(a + b)", "put(Word(u32(a + b)) + (((a >> 32) + (b >> 32)) << 32))"),
        "widths/u64_add.built", "gave";
    f64_through_f32: Miscompiles("put(x * y)", "put(Word(f32(x * y)))"), "widths/f64_multiply.built", "within";
    extension_by_the_wrong_sign: Miscompiles("i64(x)", "i64(i32(x))"), "widths/convert_u32.built", "became the i64";
    truncated_index: Miscompiles("[indexes[i]]", "[u32(indexes[i])]"), "widths/i64_indexes_out_of_range.built", "not None";

    silent_interpreter: InterpretsSome, "algorithms/scan.built", "`scan` was interpreted";
    panic_in_the_backend: Panics, "algorithms/sort.source", "panicked: the driver gave up";
    defect_that_is_gone: ListsDefect, "control/long_loops.built", "passed unexpectedly";
}
