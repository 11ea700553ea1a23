//! Nearest neighbours.

use tripod::ndarray::{Axis, s};
use tripod_tensor::Tensor;

use crate::check::{Check, cases, equal, fails, wrong};
use crate::compare::{Array, TOLERANCE, noise, upload, upload_strided};
use crate::target::Target;

cases!(
    few_and_many_dimensions,
    more_points_than_a_tile,
    every_point_is_nearer_than_the_last,
    ties_go_to_the_lower_index,
    data_far_from_the_origin,
    values_that_are_not_finite_come_last,
    empty_shapes,
    k_above_the_number_of_points_is_an_error,
);

/// Compares a result with a full sort. Without `queries`, they are the points and skip themselves.
#[track_caller]
fn matches(
    on: &Target,
    found: (Tensor, Tensor),
    queries: Option<&Array>,
    points: &Array,
    k: usize,
) -> Check {
    let (skips_self, queries) = (queries.is_none(), queries.unwrap_or(points));
    equal(
        [found.0.shape(), found.1.shape()],
        [&[queries.shape()[0], k][..]; 2],
    )?;
    let (distances, mut indexes) = (on.read(&found.0)?, Vec::new());
    for (row, query) in queries.outer_iter().enumerate() {
        let all = (points - &query).pow2().sum_axis(Axis(1));
        let mut order = Vec::from_iter((0..all.len()).filter(|&it| !skips_self || it != row));
        order.sort_by(|&a, &b| all[a].abs().total_cmp(&all[b].abs()));
        for (&index, &found) in order.iter().zip(&distances[row * k..][..k]) {
            let expected = all[index];
            if !on.is_close(found, expected, f64::EPSILON, TOLERANCE) {
                return wrong(format!(
                    "row {row} has the distance {found}, not {expected}"
                ));
            }
            indexes.push(index as u32);
        }
    }
    on.holds(&found.1, &indexes)
}

/// Both searches, on strided views.
#[track_caller]
fn check(on: &Target, points: &Array, k: usize) -> Check {
    let queries = points.slice(s![..;-7, ..]).into_dyn().to_owned();
    let tensor = upload_strided(on, points)?;
    matches(
        on,
        upload_strided(on, &queries)?.knn(&tensor, k)?,
        Some(&queries),
        points,
        k,
    )?;
    matches(on, tensor.knn_graph(k)?, None, points, k)
}

/// Multiples of a step, whose distances `f32` holds exactly, so that rounding reorders none.
fn grid(shape: &[usize], step: f64) -> Array {
    noise(shape, 1).mapv(|value| (value / step).round() * step)
}

fn few_and_many_dimensions(on: &Target) -> Check {
    check(on, &grid(&[37, 3], 1.0 / 64.0), 5)?;
    check(on, &on.noise(&[41, 19], 2), 3)?;
    check(on, &grid(&[19, 9], 1.0 / 64.0), 18)
}

fn more_points_than_a_tile(on: &Target) -> Check {
    for dimensions in [2, 9] {
        let points = grid(&[971, dimensions], 1.0 / 64.0);
        let queries = points.slice(s![..;485, ..]).into_dyn().to_owned();
        let found = upload(on, &queries)?.knn(&upload(on, &points)?, 2)?;
        matches(on, found, Some(&queries), &points, 2)?;
    }
    Ok(())
}

/// In this order every candidate enters the shortlist, and pushes out another.
fn every_point_is_nearer_than_the_last(on: &Target) -> Check {
    let points = Array::from_shape_fn(&[163, 9][..], |at| (163 - at[0]) as f64);
    let origin = Array::zeros(&[1, 9][..]);
    for k in [1, 37, 163] {
        let found = upload(on, &origin)?.knn(&upload(on, &points)?, k)?;
        matches(on, found, Some(&origin), &points, k)?;
    }
    Ok(())
}

fn ties_go_to_the_lower_index(on: &Target) -> Check {
    // More copies of one point than a shortlist holds, among many other ties.
    let mut points = grid(&[45, 9], 2.0);
    points.slice_mut(s![1..;2, ..]).fill(1.0);
    check(on, &points, 4)
}

/// Two clusters, so that no centring helps. In `f32`, |x|² is 1e9 times the distances.
fn data_far_from_the_origin(on: &Target) -> Check {
    let (centre, step) = on.pick([(65536.0, 1.0 / 64.0), (1536.0, 1.0), (192.0, 1.0)]);
    let mut points = grid(&[43, 10], step) + centre;
    check(on, &points, 3)?;
    points.slice_mut(s![..;2, ..]).mapv_inplace(|value| -value);
    check(on, &points, 3)
}

fn values_that_are_not_finite_come_last(on: &Target) -> Check {
    let mut points = grid(&[23, 9], 1.0 / 64.0);
    if on.raw().info().capabilities.non_finite_floats {
        (points[[0, 4]], points[[2, 1]]) = (f64::NAN, f64::INFINITY);
    }
    check(on, &points, 2)?;
    check(on, &points, 22)
}

fn empty_shapes(on: &Target) -> Check {
    let zeros = |shape: [usize; 2]| on.zeros(shape);
    equal(zeros([0, 3])?.knn(&zeros([4, 3])?, 2)?.1.shape(), &[0, 2])?;
    equal(zeros([2, 3])?.knn(&zeros([0, 3])?, 0)?.0.shape(), &[2, 0])?;
    let (distances, indexes) = zeros([3, 0])?.knn_graph(1)?;
    on.holds(&distances, &[0.0f32; 3])?;
    on.holds(&indexes, &[1u32, 0, 0])
}

fn k_above_the_number_of_points_is_an_error(on: &Target) -> Check {
    let points = on.zeros([4, 3])?;
    fails(points.knn(&points, 5), "k is 5, more than the 4 points")?;
    fails(points.knn_graph(4), "k is 4, more than the 3 other points")?;
    fails(points.knn(&points.t()?, 1), "[4, 3] and [3, 4]")
}
