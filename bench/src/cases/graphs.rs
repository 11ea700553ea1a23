//! Kernels on graphs, each with its input and its reference.

use std::collections::HashSet;

use tripod::bytemuck::cast_slice;

use crate::Bench;
use crate::data::{MEBI, Timing, check, random_words};

tripod::kernels! {
    mod triangle_count = "triangle_count.wgsl";
}

pub(crate) fn triangle_count(bench: &Bench) -> Timing {
    const VERTICES: u32 = 65_536;
    const EDGES: usize = MEBI / 2;
    // Communities of 256 in which a few vertices are popular. An eighth of the edges go to another.
    let edge = |&[choice, first, second]: &[u32; 3]| {
        let [home, away] = [choice, choice >> 16].map(|it| (it % VERTICES) & !255);
        let member = |word: u32| (word & 255) * ((word >> 8) & 255) / 256;
        let u = home + member(first);
        let v = member(second) + if first >> 29 == 0 { away } else { home };
        [u.min(v), u.max(v)]
    };
    let words: Vec<u32> = random_words(3 * 2 * EDGES, 27).collect();
    let mut seen = HashSet::with_capacity(EDGES);
    let edges = cast_slice(&words).iter().map(edge);
    let edges = edges.filter(|&[u, v]| u != v && seen.insert(u * VERTICES + v));
    let mut edges: Vec<[u32; 2]> = edges.take(EDGES).collect();
    edges.sort_unstable_by_key(|&[u, v]| u * VERTICES + v);

    // Sorted edges give sorted lists.
    let mut lists = vec![Vec::new(); VERTICES as usize];
    for &[u, v] in &edges {
        lists[u as usize].push(v);
        lists[v as usize].push(u);
    }
    let mut starts = vec![0];
    for (vertex, list) in lists.iter().enumerate() {
        starts.push(starts[vertex] + list.len() as u32);
    }
    let (mut marks, mut expected) = (vec![u32::MAX; lists.len()], Vec::new());
    for (u, list) in (0..).zip(&lists) {
        list.iter().for_each(|&w| marks[w as usize] = u);
        for &v in list.iter().filter(|&&v| v > u) {
            let marked = |&w: &u32| u32::from(marks[w as usize] == u);
            expected.push(lists[v as usize].iter().map(marked).sum::<u32>());
        }
    }
    let stream = &bench.stream;
    let graph = [stream.upload(&starts)?, stream.upload(&lists.concat())?];
    bench.measure_on(
        &(graph, stream.upload(&edges)?),
        &vec![u32::MAX; EDGES],
        [EDGES / 256, 1],
        |([starts, neighbours], edges), counts| {
            triangle_count::triangle_count(starts, neighbours, edges, counts, EDGES as u32)
        },
        |kernel, got| check(kernel, got, &expected, |a, b| a == b, 0),
    )
}
