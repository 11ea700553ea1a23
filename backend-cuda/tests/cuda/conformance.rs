//! The whole conformance suite on each simulated GPU. The oldest and the newest always run.

use tripod_conformance::assert_conforms;

use crate::on;

#[test]
fn grid_k520() {
    on("k520", |device, _| assert_conforms(device));
}

#[test]
#[ignore = "between the oldest and the newest"]
fn gt_730_with_cuda_10_2() {
    on("gt730", |device, _| assert_conforms(device));
}

#[test]
#[ignore = "between the oldest and the newest"]
fn k80() {
    on("k80", |device, _| assert_conforms(device));
}

#[test]
#[ignore = "between the oldest and the newest"]
fn quadro_m() {
    on("quadro-m", |device, _| assert_conforms(device));
}

#[test]
fn h100() {
    on("h100", |device, _| assert_conforms(device));
}
