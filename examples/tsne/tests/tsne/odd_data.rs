//! Data that gets the right map, or a clear error.

use crate::harness::{Folder, Rows, clusters, npy, number};
use crate::reference::{self, accuracy, distance};

const QUICK: &str = "--perplexity 10 --iterations 300";

fn changed(rows: &Rows, change: impl Fn(f64) -> f64) -> Rows {
    let row = |row: &Vec<f64>| row.iter().map(|&it| change(it)).collect();
    rows.iter().map(row).collect()
}

#[test]
fn constant_columns_the_origin_and_the_unit_do_not_matter() {
    let (folder, rows) = (Folder::new(), clusters(150, 12, 3));
    let pairs = reference::affinities(&rows, 10);
    let clean = reference::divergence(&pairs, &folder.embed(&rows, QUICK).1);
    let constant = rows.iter().map(|row| [&[0.0, 1e25], &row[..]].concat());
    for (name, odd) in [
        ("constant", constant.collect()),
        ("far", changed(&rows, |it| it + 1.7e12)),
        ("huge", changed(&rows, |it| it * 3e305)),
        ("tiny", changed(&rows, |it| it * 1e-200)),
    ] {
        let (report, map) = folder.embed(&odd, QUICK);
        // Its affinities are the clean data's, and its map is as good.
        let divergence = reference::divergence(&pairs, &map);
        assert!(
            (number(&report, "kl_divergence") - divergence).abs() < 2e-3,
            "{name}"
        );
        assert!(divergence < 1.2 * clean, "{name}: {divergence}, {clean}");
    }
}

#[test]
fn duplicates_stay_together() {
    let (folder, mut rows) = (Folder::new(), clusters(150, 12, 3));
    // More copies of one point than it has neighbours, and a pair.
    let copies = (0..60).map(|_| rows[0].clone());
    rows.extend(Vec::from_iter(copies.chain([rows[1].clone()])));
    let class = |point: usize| if point < 150 { point % 3 } else { point / 210 };
    for repulsion in ["exact", "tree"] {
        let (_, map) = folder.embed(&rows, &format!("{QUICK} --repulsion {repulsion}"));
        assert_eq!(accuracy(&map, class), 1.0);
        assert!(distance(&map[1], &map[210]) < 0.1);
    }
}

#[test]
fn one_far_point_does_not_spoil_the_rest() {
    let mut rows = clusters(150, 12, 3);
    rows[0] = vec![-9.99e20; 12];
    let (_, map) = Folder::new().embed(&rows, QUICK);
    assert!(accuracy(&map, |point| point % 3) > 0.99);
}

#[test]
fn one_column_makes_a_map() {
    let rows = Vec::from_iter((0..150).map(|at| vec![f64::from(at % 3 * 1000 + at)]));
    let (_, map) = Folder::new().embed(&rows, QUICK);
    assert_eq!(accuracy(&map, |point| point % 3), 1.0);
}

#[test]
fn noise_does_not_collapse_to_a_point() {
    let (_, map) = Folder::new().embed(&clusters(200, 50, 1), "--exaggeration 50");
    assert!((0..200).all(|point| reference::nearest(&map, point, 1)[0].0 > 1e-6));
}

#[test]
fn the_perplexity_that_an_error_suggests_works() {
    let folder = Folder::new();
    for (count, most) in [(4, 1), (40, 13), (90, 29)] {
        let rows = clusters(count, 3, 2);
        folder.write("few.npy", npy(&rows));
        let remedy = format!(
            "for {count} points, as it takes 90 neighbours of each; use --perplexity {most} or"
        );
        folder
            .run("embed few.npy --out map.npy")
            .ends(1, &[&remedy]);
        let (report, _) = folder.embed(&rows, &format!("--perplexity {most}"));
        assert!(number(&report, "kl_divergence") < 0.5);
    }
}

#[test]
fn data_without_a_map_is_an_error() {
    let with = |value| {
        let mut rows = clusters(100, 3, 2);
        rows[41][2] = value;
        rows
    };
    let folder = Folder::new();
    for (rows, problem) in [
        (with(f64::NAN), "index [41, 2] is NaN"),
        (with(f64::NEG_INFINITY), "index [41, 2] is -inf"),
        (vec![vec![1.5, 2.0]; 100], "all 100 points are the same"),
        (clusters(3, 3, 1), "4 points or more, not 3"),
    ] {
        folder.write("odd.npy", npy(&rows));
        folder
            .run("embed odd.npy --out map.npy")
            .ends(1, &[problem]);
        assert!(!folder.path("map.npy").exists());
    }
}
