//! Kernels on graphs, each with its input and its reference.

use std::collections::{HashSet, VecDeque};

use tripod::bytemuck::cast_slice;

use crate::Bench;
use crate::data::{MEBI, Timing, check, random_words};

tripod::kernels! {
    mod triangle_count = "triangle_count.wgsl";
    mod bfs = "bfs.wgsl";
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

pub(crate) fn bfs(bench: &Bench) -> Timing {
    const VERTICES: usize = MEBI;
    const LEVEL: u8 = 5;
    // A directed graph in which most vertices have few edges.
    let mut starts = vec![0];
    for (vertex, word) in random_words(VERTICES, 43).enumerate() {
        let [a, b, c, _] = word.to_le_bytes().map(u32::from);
        starts.push(starts[vertex] + 4 + ((a * b * c) >> 18));
    }
    let neighbours = random_words(starts[VERTICES] as usize, 44);
    let neighbours: Vec<u32> = neighbours.map(|word| word % VERTICES as u32).collect();

    // A search from the first vertex, with a queue, to one level past the frontier.
    let (mut levels, mut queue) = (vec![u8::MAX; VERTICES], VecDeque::from([0]));
    levels[0] = 0;
    while let Some(vertex) = queue.pop_front().filter(|&it: &usize| levels[it] <= LEVEL) {
        for &next in &neighbours[starts[vertex] as usize..starts[vertex + 1] as usize] {
            if levels[next as usize] == u8::MAX {
                levels[next as usize] = levels[vertex] + 1;
                queue.push_back(next as usize);
            }
        }
    }
    let bits = |is_set: fn(u8) -> bool| -> Vec<u32> {
        let word = |levels: &[u8]| (0..32).map(|at| u32::from(is_set(levels[at])) << at).sum();
        levels.chunks(32).map(word).collect()
    };
    let (visited, expected) = (bits(|it| it <= LEVEL), bits(|it| it == LEVEL + 1));
    let frontier = (0..VERTICES as u32).filter(|&it| levels[it as usize] == LEVEL);
    let frontier: Vec<u32> = frontier.collect();
    bench.measure(
        [&starts, &neighbours, &frontier, &visited],
        &vec![0; VERTICES / 32],
        [frontier.len().div_ceil(256), 1],
        |it, reached| {
            bfs::bfs(
                &it[0],
                &it[1],
                &it[2],
                &it[3],
                reached,
                frontier.len() as u32,
            )
        },
        |kernel, got| check(kernel, got, &expected, |a, b| a == b, 0),
    )
}
