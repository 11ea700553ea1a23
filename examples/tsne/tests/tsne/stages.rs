//! Each stage on the device, against its definition.

use tripod_tensor::Device;
use tripod_tsne::{Affinities, Descent, Init, Method, Neighbours, Points};

use crate::harness::{Rows, clusters};
use crate::reference;

pub fn points(rows: &Rows) -> Points {
    Points::from_rows(&rows.concat(), rows[0].len()).unwrap()
}

pub fn affinities(device: &Device, rows: &Rows, perplexity: usize) -> Affinities {
    let neighbours = Neighbours::find(device, &points(rows), 3 * perplexity).unwrap();
    Affinities::new(device, &neighbours, perplexity as f32).unwrap()
}

#[test]
fn affinities_have_the_perplexity() {
    let mut rows = clusters(301, 20, 4);
    // A far point's Gaussian must be as sharp as any other's, but about a large distance.
    rows[5][0] += 3000.0;
    let ours = affinities(&Device::open("cpu").unwrap(), &rows, 10).rows;
    let mut pairs = reference::affinities(&rows, 10);
    for (point, row) in ours.iter().enumerate() {
        for &(other, p) in row {
            let wanted = pairs.remove(&(point, other as usize)).unwrap();
            assert!((f64::from(p) - wanted).abs() <= 1e-3 * wanted + 1e-12);
        }
    }
    assert!(pairs.values().all(|&left_out| left_out < 1e-20));
}

/// The error of one step's gradients over their size, and the error of the divergence.
fn errors(count: usize, method: Method, exaggeration: f32) -> (f64, f64) {
    let (device, rows) = (Device::open("cpu").unwrap(), clusters(count, 10, 5));
    let affinities = affinities(&device, &rows, 5);
    // A map that has spread out, but is not yet at rest.
    let start = Init::Pca.map(&points(&rows), 0);
    let mut descent = Descent::new(&device, &affinities, &start, Method::Exact).unwrap();
    (0..40).for_each(|_| descent.step(1.0, count as f32).unwrap());
    let start = descent.map().unwrap();
    let mut descent = Descent::new(&device, &affinities, &start, method).unwrap();
    let map = Vec::from_iter(start.iter().map(|it| it.map(f64::from).to_vec()));
    let pairs = reference::affinities(&rows, 5);
    let divergence_error = descent.divergence().unwrap() - reference::divergence(&pairs, &map);

    let slopes = reference::slopes(&pairs, &map, exaggeration.into());
    // The steepest point moves by about 1, well below the limit on a step.
    let rate = 1.0
        / slopes
            .iter()
            .flatten()
            .fold(0.0, |most, it| it.abs().max(most));
    descent.step(exaggeration, rate as f32).unwrap();
    let after = descent.map().unwrap();
    let (mut error, mut size) = (0.0, 0.0);
    let centre = [0, 1].map(|axis| map.iter().map(|it| it[axis]).sum::<f64>() / count as f64);
    let moves = map.concat().into_iter().zip(after.concat());
    for (at, ((before, after), slope)) in moves.zip(slopes.concat()).enumerate() {
        let shift = -rate * slope * if slope > 0.0 { 1.2 } else { 0.8 };
        error += (f64::from(after) - (before - centre[at % 2] + shift)).powi(2);
        size += shift * shift;
    }
    println!("{count} points, {method:?}: {:e}", (error / size).sqrt());

    ((error / size).sqrt(), divergence_error.abs())
}

#[test]
fn an_exact_step_follows_the_gradient() {
    for exaggeration in [0.0, 1.0, 12.0] {
        let (slope, divergence) = errors(333, Method::Exact, exaggeration);
        assert!(slope < 1e-4 && divergence < 1e-4);
    }
}

#[test]
fn the_trees_repulsion_is_within_a_hundredth() {
    // One leaf that is not full, a whole tree, one point more, and many leaves that are empty.
    for count in [16, 17, 256, 257, 1100] {
        let (slope, divergence) = errors(count, Method::Tree, 0.0);
        assert!(slope < 0.01 && divergence < 1e-3);
    }
}

#[test]
fn the_start_has_the_principal_components() {
    // The three patterns are uncorrelated, and the origin is far from the mean.
    let wave = |point: usize, period: usize| (point / period % 2) as f64 - 0.5;
    let row = |at| {
        let [small, large, medium] = [wave(at, 1), 10.0 * wave(at, 2), 5.0 * wave(at, 4)];
        vec![small + 500.0, large + medium, large - medium]
    };
    let rows = Vec::from_iter((0..64).map(row));
    let map = Init::Pca.map(&points(&rows), 3);
    for (axis, period, size) in [(0, 2, 2e-4), (1, 4, 1e-4)] {
        let sign = f64::from(map[0][axis].signum()) * wave(0, period).signum();
        for (point, position) in map.iter().enumerate() {
            let wanted = sign * size * wave(point, period);
            assert!((f64::from(position[axis]) - wanted).abs() < 2e-6);
        }
    }
}
