//! Programs and files of each release, on today's code.

/// Compiling is the test.
#[allow(warnings, clippy::all, reason = "it is generated, and never runs")]
#[path = "../0.1/api.rs"]
#[rustfmt::skip]
mod api_0_1;
#[path = "../0.1/arguments.rs"]
mod arguments_0_1;
#[path = "../0.1/kernels.rs"]
mod kernels_0_1;

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;

use tripod_release::{LAST_STEP, SAVED_STEP, metadata, train};
use tripod_tensor::Result;
use tripod_tensor::train::{Checkpoint, Record};

#[test]
fn a_run_of_0_1_resumes_as_that_release_went_on() -> Result<()> {
    let released = Path::new(env!("CARGO_MANIFEST_DIR")).join("0.1");
    let folder = tempfile::tempdir().unwrap();
    for file in [Checkpoint::FILE_NAME, Record::FILE_NAME] {
        fs::copy(released.join(file), folder.path().join(file)).unwrap();
    }
    let checkpoint = Checkpoint::open(folder.path().join(Checkpoint::FILE_NAME))?;
    assert_eq!(checkpoint.step(), SAVED_STEP);
    assert_eq!(checkpoint.metadata::<BTreeMap<_, _>>()?, metadata());

    // With another seed, whatever is not restored differs.
    train(folder.path(), 2, LAST_STEP)?;
    let metrics = folder.path().join(Record::FILE_NAME);
    let [before, after] = [&released.join(Record::FILE_NAME), &metrics].map(fs::read);
    assert!(after.unwrap().starts_with(&before.unwrap()));

    let found = Record::read_all(metrics)?;
    let expected = Record::read_all(released.join("unbroken.jsonl"))?;
    assert_eq!([found.len(), expected.len()], [LAST_STEP as usize; 2]);
    let numbers = |it: &Record| {
        let (norm, score) = (it.gradient_norm.unwrap(), it.evaluation.values().sum());
        [it.epoch, it.lr, it.losses["class"], norm, score]
    };
    for (found, expected) in found.iter().zip(&expected) {
        // The last bits of floats differ between processors and releases.
        let agree = |(a, b): (f64, f64)| (a - b).abs() <= 1e-4 * b.abs();
        let mut pairs = numbers(found).into_iter().zip(numbers(expected));
        assert!(pairs.all(agree), "{found:?}\n{expected:?}");
    }
    Ok(())
}
