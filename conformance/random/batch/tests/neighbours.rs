//! Each quick way to reach memory, at the ends of buffers, from both generators against the interpreter.

use tripod::{Device, Execution, InstructionSet, Kernel, Options};

tripod::kernels!(mod kernels = "kernels/neighbours.wgsl");

fn run(device: &Device, kernel: &Kernel, elements: u32, start: u32) -> tripod::Result<Vec<u32>> {
    let stream = device.stream()?;
    let words = |each: u32| {
        let words = (0..elements * each).map(|it| (it + each).wrapping_mul(2_654_435_761) >> 7);
        stream.upload(&Vec::from_iter(words))
    };
    let (inputs, mut outputs) = (
        [words(1)?, words(3)?, words(8)?],
        [words(1)?, words(3)?, words(8)?],
    );
    let mut call = kernel.call().value("start", start);
    for (name, input) in ["words", "triples", "particles"].into_iter().zip(&inputs) {
        call = call.bind(name, input);
    }
    for (name, output) in ["output", "output_triples", "output_particles"]
        .into_iter()
        .zip(&mut outputs)
    {
        call = call.bind(name, output);
    }
    stream.launch(call.groups(5))?;
    Ok([
        stream.download(&outputs[0])?,
        stream.download(&outputs[1])?,
        stream.download(&outputs[2])?,
    ]
    .concat())
}

#[test]
fn both_generators_agree_with_the_interpreter() -> tripod::Result<()> {
    let interpreter = tripod::open("cpu:interpreter")?;
    for built in [
        kernels::structs_in_order::kernel(),
        kernels::structs_in_any_order::kernel(),
        kernels::neighbouring_indexes::kernel(),
        kernels::strided_loads::kernel(),
        kernels::strided_stores::kernel(),
        kernels::pairs_of_words::kernel(),
        kernels::walks_of_different_lengths::kernel(),
        kernels::aligned_lanes::kernel(),
        kernels::likely_steps::kernel(),
        kernels::walks_that_store::kernel(),
        kernels::nearby_indexes::kernel(),
        kernels::some_lanes_of_a_run::kernel(),
        kernels::small_tables::kernel(),
        kernels::atomics_on_one_word::kernel(),
    ] {
        let from_source = Kernel::from_wgsl(built)?;
        for set in InstructionSet::available() {
            let has_jit = set != InstructionSet::Baseline || cfg!(target_arch = "aarch64");
            for (kernel, jit) in [(built, false)]
                .into_iter()
                .chain(has_jit.then_some((&from_source, true)))
            {
                let device = Options::new().instruction_set(set).jit(jit).open("cpu")?;
                assert_eq!(device.load(kernel)?, Execution::Native, "{kernel:?}");
                for elements in [1, 2, 3, 31, 64, 65, 128, 193, 1000] {
                    for start in [0, 1, 6, u32::MAX - 20, (1 << 31) - 8] {
                        let wanted = run(&interpreter, kernel, elements, start)?;
                        let context =
                            format!("{kernel:?} on {set}, jit {jit}: {elements} from {start}");
                        assert!(
                            run(&device, kernel, elements, start)? == wanted,
                            "{context}"
                        );
                    }
                }
            }
        }
    }
    Ok(())
}
