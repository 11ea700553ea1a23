//! Neighbours and maps of real data, against those of numpy, scikit-learn and openTSNE.

use std::process::Command;

use tripod_examples_testing::data;
use tripod_tensor::Device;
use tripod_tsne::{Neighbours, input};

use crate::harness::{Folder, Rows, TSNE, number, read_npy};
use crate::reference::{self, Pairs};

#[test]
fn neighbours_are_those_of_the_references() {
    let Some(folder) = data("points") else { return };
    let device = Device::open("cpu").unwrap();
    for set in ["digits", "mnist5k"] {
        let file = |name: &str| folder.join(format!("{set}_{name}.npy"));
        let points = input::read(&[file("x")], &[], &Default::default())
            .unwrap()
            .points;
        let found = Neighbours::find(&device, &points, 10).unwrap().found;
        let [distances, indexes] = ["knn10_sqdist", "knn10_idx"].map(|it| read_npy(&file(it)));
        let wanted = distances.concat().into_iter().zip(indexes.concat());
        assert!(
            found.iter().map(|it| (it.0.into(), it.1.into())).eq(wanted),
            "{set}"
        );
    }
}

struct Set {
    rows: Rows,
    classes: Vec<f64>,
    pairs: Pairs,
    folder: Folder,
}

impl Set {
    fn open(name: &str) -> Option<Self> {
        let (points, folder) = (data("points")?, Folder::new());
        for part in ["x", "y", "sklearn_embedding"] {
            let file = points.join(format!("{name}_{part}.npy"));
            folder.write(&format!("{part}.npy"), std::fs::read(file).unwrap());
        }
        let rows = read_npy(&folder.path("x.npy"));
        Some(Self {
            classes: read_npy(&folder.path("y.npy")).concat(),
            pairs: reference::affinities(&rows, 30),
            rows,
            folder,
        })
    }

    /// The divergence, the trustworthiness and the accuracy.
    fn scores(&self, map: &Rows) -> [f64; 3] {
        [
            reference::divergence(&self.pairs, map),
            reference::trustworthiness(&self.rows, map),
            reference::accuracy(map, |point| self.classes[point] as usize),
        ]
    }

    /// The scores of the program's map, which must be what it reports.
    fn embed(&self, options: &str) -> [f64; 3] {
        let arguments = format!("embed x.npy --labels y.npy {options}");
        let (report, map) = self.folder.map_with(&mut Command::new(TSNE), &arguments);
        let scores = self.scores(&map);
        println!("{options}: {scores:.4?}, reported as {report}");
        assert!((number(&report, "kl_divergence") - scores[0]).abs() < 1e-3);
        assert!((number(&report, "knn_accuracy") - scores[2]).abs() < 1e-3);
        scores
    }
}

#[test]
fn digits_reach_the_references_scores() {
    let Some(set) = Set::open("digits") else {
        return;
    };
    // The scoring itself gives scikit-learn's map the figures that were recorded for it.
    let theirs = set.scores(&read_npy(&set.folder.path("sklearn_embedding.npy")));
    for (score, recorded) in theirs.into_iter().zip([0.7603, 0.9926, 0.9872]) {
        assert!((score - recorded).abs() < 2e-4, "{theirs:?}");
    }
    for options in ["--repulsion exact", "--repulsion tree"] {
        let [divergence, trustworthiness, accuracy] = set.embed(options);
        assert!(divergence <= 0.78 && trustworthiness >= 0.99 && accuracy >= 0.975);
    }
}

#[test]
#[ignore = "scoring in f64 takes a minute"]
fn mnist_reaches_the_references_scores() {
    let Some(set) = Set::open("mnist5k") else {
        return;
    };
    for options in ["--repulsion exact", "--repulsion tree"] {
        let [divergence, trustworthiness, accuracy] = set.embed(options);
        assert!(divergence <= 1.52 && trustworthiness >= 0.975 && accuracy >= 0.92);
    }
}

#[test]
#[ignore = "a software driver takes a minute"]
fn digits_reach_them_on_wgpu() {
    let has_wgpu = tripod_examples_testing::has_device("wgpu");
    let Some(set) = Set::open("digits").filter(|_| has_wgpu) else {
        return;
    };
    let [divergence, trustworthiness, _] = set.embed("--device wgpu");
    assert!(divergence <= 0.78 && trustworthiness >= 0.99);
}

#[test]
fn the_demo_parts_its_digits_and_repeats_exactly() {
    let folder = Folder::new();
    let demo = |options: &str| {
        let arguments = format!("demo --points 800 --repulsion tree {options}");
        folder.map_with(&mut Command::new(TSNE), &arguments)
    };
    let (_, map) = demo("");
    assert!(reference::accuracy(&map, |point| point % 10) > 0.9);
    assert!(
        std::fs::read(folder.path("map.png"))
            .unwrap()
            .starts_with(b"\x89PNG")
    );
    assert_eq!(demo("").1, map);
    assert_ne!(demo("--seed 1").1, map);
}
