//! A twin can be launched with any uniform, so it must check that against its buffers.

use tripod::{Execution, Kernel, Options, Twin};
use tripod_tensor::Rng;

const LEN: usize = 8192;
/// The words on each side of every binding.
const GUARD: usize = 4096;
const DECLINED: f32 = -1.0;

/// Has a twin's bindings, and only says that it ran.
fn stand_in(twin: Twin, inputs: usize) -> Kernel {
    let mut text = "@group(0) @binding(0) var<uniform> job: array<vec4u, 6>;\n".to_owned();
    let mut uses = String::new();
    for at in 1..=inputs {
        text += &format!("@group(0) @binding({at}) var<storage, read> input{at}: array<f32>;\n");
        uses += &format!("_ = input{at}[0]; ");
    }
    text += "@group(0) @binding(9) var<storage, read_write> result: array<f32>;\n";
    text += &format!(
        "@compute @workgroup_size(1) fn main() {{ _ = job[0]; {uses} result[0] = {DECLINED:?}; }}"
    );
    Kernel::from_wgsl(&*text).unwrap().with_twin(twin)
}

#[test]
fn only_the_plain_cpu_uses_them() {
    let kernel = stand_in(Twin::Matmul, 2);
    let uses_twin = |options: Options, name| {
        options.open(name).unwrap().load(&kernel).unwrap() == Execution::Twin
    };
    assert!(uses_twin(Options::new(), "cpu"));
    assert!(!uses_twin(Options::new().twins(false), "cpu"));
    assert!(!uses_twin(Options::new(), "cpu:check"));
}

#[test]
fn they_stay_inside_their_buffers() {
    let product = [
        1, 2, 3, 1, 9, 20, 7, 0, 0, 189, 63, 0, 7, 1, 0, 0, 0, 0, 140, 5, 1, 7, 0, 0,
    ];
    let winograd = [
        2, 1, 16, 17, 8, 12, 8, 12, 3, 3, 1, 1, 1, 1, 1, 1, 1, 15, 0, 0, 0, 0, 0, 0,
    ];
    let direct = [
        1, 2, 3, 5, 4, 9, 1, 5, 1, 2, 9, 2, 0, 1, 1, 2, 1, 15, 0, 0, 0, 0, 0, 0,
    ];
    let wild = [
        0,
        1,
        2,
        3,
        40,
        8191,
        8192,
        1 << 16,
        i32::MAX as u32,
        1 << 31,
        u32::MAX,
    ];
    let (stream, mut rng) = (tripod::open("cpu").unwrap().stream().unwrap(), Rng::new(3));

    // A stray read brings NaN into the result, and a stray write takes it from a guard.
    let inside = GUARD..GUARD + LEN;
    let mut guarded = vec![f32::NAN; LEN + 2 * GUARD];
    guarded[inside.clone()].fill(1.0);
    let input = stream.upload(&guarded).unwrap();
    for (twin, inputs, jobs) in [
        (Twin::Matmul, 2, [product; 2]),
        (Twin::Convolution, 5, [winograd, direct]),
        (Twin::InputGradient, 2, [winograd, direct]),
        (Twin::WeightGradient, 2, [winograd, direct]),
    ] {
        let (kernel, mut declined) = (stand_in(twin, inputs), 0);
        let rounds = 600;
        for round in 0..rounds {
            let mut job: [u32; 24] = jobs[round % 2];
            for _ in 0..round / 2 % 4 {
                job[rng.below(24)] = wild[rng.below(wild.len())];
            }
            // That is right for any buffers, but takes as long as it says.
            if twin == Twin::Matmul && job[6] > 1 << 16 && job[13] == 0 && job[20] == 0 {
                continue;
            }
            let mut result = stream.upload(&guarded).unwrap();
            let mut call = kernel.call().values("job", &job);
            for name in &["input1", "input2", "input3", "input4", "input5"][..inputs] {
                call = call.bind(name, input.slice(inside.clone()).unwrap());
            }
            let call = call.bind("result", result.slice_mut(inside.clone()).unwrap());
            stream.launch(call.groups(1)).unwrap();

            let words = stream.download(&result).unwrap();
            let is_right = |(at, word): (usize, &f32)| word.is_nan() != inside.contains(&at);
            assert!(
                words.iter().enumerate().all(is_right),
                "{twin:?} with {job:?}"
            );
            assert!(
                round > 1 || words[GUARD] != DECLINED,
                "{twin:?} declined {job:?}"
            );
            declined += usize::from(words[GUARD] == DECLINED);
        }
        assert!(
            (rounds / 10..rounds * 3 / 4).contains(&declined),
            "{twin:?}: {declined}"
        );
    }
}
