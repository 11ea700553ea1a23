//! The suite on each instruction set that this processor has.

use tripod::{InstructionSet, Options};

#[test]
fn every_instruction_set_conforms() {
    for set in InstructionSet::available() {
        // More threads than a small machine has cores, so that they always share the large grids.
        let device = Options::new().instruction_set(set).threads(3).open("cpu");
        tripod_conformance::assert_conforms(&device.unwrap());
    }
}

/// This shows that every kernel of the suite is free of races, and indexes out of range only where it means to.
#[test]
fn the_checking_device_conforms() {
    tripod_conformance::assert_conforms(&tripod::open("cpu:check").unwrap());
}
