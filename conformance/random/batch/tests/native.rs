//! Random kernels as rustc builds them, on each instruction set, against the interpreter.

use std::io::Write as _;

use tripod::{Execution, InstructionSet, Options};
use tripod_conformance::differential::{Disagreement, Extensions, Sample, answer, built_answer};

include!(concat!(env!("OUT_DIR"), "/batch.rs"));

#[test]
fn native_code_agrees_with_the_interpreter() {
    let open = |set| {
        (
            set,
            Options::new()
                .instruction_set(set)
                .jit(false)
                .open("cpu")
                .unwrap(),
        )
    };
    let devices: Vec<_> = InstructionSet::available().into_iter().map(open).collect();
    let (mut native, mut disagreements) = (0, Vec::new());
    for (seed, kernel) in built() {
        let sample = Sample::new(seed, Extensions::ALL);
        let mut answers = vec![("interpreter".to_owned(), answer(&sample, &devices[0].1))];
        for (set, device) in &devices {
            answers.push((set.to_string(), built_answer(kernel, &sample, device)));
        }
        disagreements.extend(Disagreement::among(&sample, answers).map(|it| it.to_string()));
        native += usize::from(devices[0].1.load(kernel).unwrap() == Execution::Native);
    }
    // The test harness would capture `eprintln!`.
    let (total, sets) = (built().len(), devices.len());
    let _ = writeln!(
        std::io::stderr(),
        "{native} of {total} random kernels ran as native code, on {sets} instruction sets"
    );
    assert!(disagreements.is_empty(), "{}", disagreements.join("\n\n"));
    // `kernels!` leaves to the JIT what would take rustc over 3 seconds, which is one in six of these.
    assert!(native * 4 > total * 3, "too many were too large for rustc");
}
