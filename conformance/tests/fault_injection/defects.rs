//! Defects that a backend declares itself.

use tripod::DeclaredDefect;
use tripod_conformance::{Outcome, cases};

use crate::faulty::{self, Fault};

const ROUND: &str = "arithmetic/f32_round.built";
const ROUNDS_UP: Fault = Fault::Miscompiles("round(", "floor(0.5 + ");

fn run(fault: Fault, patterns: &[&str], name: &str) -> Outcome {
    let defect = DeclaredDefect::new("rounding", "it rounds badly; update it", patterns);
    let case = cases().iter().find(|it| it.name() == name).unwrap();
    case.run(&faulty::declaring(fault, vec![defect]))
}

#[track_caller]
fn assert_fails(outcome: Outcome, phrase: &str) {
    let is_so = matches!(&outcome, Outcome::Failed(reason) if reason.contains(phrase));
    assert!(is_so, "no failure with `{phrase}`: {outcome:?}");
}

#[test]
fn wrong_values_and_errors_are_skips_but_panics_are_not() {
    let skipped = Outcome::Skipped("it rounds badly; update it".to_owned());
    assert_eq!(run(ROUNDS_UP, &[ROUND], ROUND), skipped);

    let refuses = Fault::Miscompiles("round(", "no_such_function(");
    assert_fails(run(refuses, &[], ROUND), "no_such_function");
    assert_eq!(run(refuses, &[ROUND], ROUND), skipped);

    assert_fails(run(Fault::Panics, &[ROUND], ROUND), "panicked");
}

#[test]
fn a_defect_excuses_only_its_own_cases() {
    let other = ["arithmetic/f32_round.source"];
    assert_fails(run(ROUNDS_UP, &other, ROUND), "gave 1.0");
}

#[test]
fn a_pass_in_spite_of_one_is_a_failure() {
    let outcome = run(Fault::None, &[ROUND], ROUND);
    assert_fails(outcome, "no longer list the defect `rounding`");
}

#[test]
fn a_pattern_must_match_the_whole_name_of_a_case() {
    let check = |pattern| {
        let patterns = [ROUND, pattern];
        run(
            Fault::None,
            &patterns,
            "contract/declared_defects_name_cases",
        )
    };
    for pattern in [
        "arithmetic/f32_round.*",
        "*/f32_round.built",
        "arithmetic/*32*round**",
        "arithmetic/f32_round*.built",
    ] {
        assert_eq!(check(pattern), Outcome::Passed, "{pattern}");
    }
    for pattern in [
        "",
        "arithmetic/f32_round",
        "f32_round.*",
        "*/f32_round",
        "arithmetic/*round*f32*",
        "arithmetic/f32_round.b*built",
    ] {
        let phrase = format!("`{pattern}` of the defect `rounding` matches no case");
        assert_fails(check(pattern), &phrase);
    }
}
