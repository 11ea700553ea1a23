//! NVIDIA's own compilers take every kernel in the repository, from Kepler to Blackwell.

use tripod_compiler::ptx;
use tripod_repository::KERNELS;

use crate::nvidia::Compiler;

/// Gives `compiler` the kernels for `sm` in one module for each header, since starting a compiler
/// costs more than most kernels do. If one fails, finds the kernel to blame.
fn compile_all(compiler: &Compiler, sm: u32) {
    let compile = |ptx: &str| compiler.compile(sm, ptx, &[]);
    let mut by_header = std::collections::BTreeMap::<String, Vec<(&str, String)>>::new();
    let direct = KERNELS.iter().map(|it| (it, ptx::Indirection::default()));
    // A sample also takes its grid and all its uniforms from buffers.
    let indirect = KERNELS.iter().step_by(10).map(|it| {
        let uniforms = (0..it.1.interface().bindings.len() as u32).collect();
        (
            it,
            ptx::Indirection {
                uniforms,
                grid: true,
            },
        )
    });
    for (number, ((origin, kernel), indirection)) in direct.chain(indirect).enumerate() {
        let mut program = (*kernel.program_for_ptx().unwrap()).clone();
        program.name += &format!("_{number}");
        // Some of that sample have their accesses split too, into words or halves by turns.
        let narrowed = indirection.uniforms.iter().filter(|_| number % 4 == 0);
        let alignments = Vec::from_iter(narrowed.map(|&it| (it, 4 >> (it % 2))));
        let target = ptx::Target::new(sm).unwrap();
        let text = ptx::write_narrow(&program, target, &indirection, &alignments).text;
        let (header, rest) = text.split_once("\n\n").unwrap();
        by_header
            .entry(format!("{header}\n"))
            .or_default()
            .push((origin, rest.to_owned()));
    }
    for (header, kernels) in by_header {
        let Err(log) = compile(&kernels.iter().fold(header.clone(), |all, it| all + &it.1)) else {
            continue;
        };
        for (origin, text) in kernels {
            if let Err(log) = compile(&format!("{header}{text}")) {
                panic!("{origin} does not compile for sm_{sm}:\n{log}\n{header}{text}");
            }
        }
        panic!("the kernels do not compile together for sm_{sm}:\n{log}");
    }
    assert!(compile(".version 6.0\n.target sm_30\nnonsense;\n").is_err());
}

fn compile_for_each(tool: &str, targets: &[u32]) {
    if let Some(compiler) = &Compiler::find(tool) {
        targets.iter().for_each(|&sm| compile_all(compiler, sm));
    }
}

#[test]
fn every_kernel_compiles_with_the_jit_of_driver_470() {
    compile_for_each("jit-470", &[30, 35]);
}

#[test]
fn every_kernel_compiles_with_ptxas_12_9() {
    compile_for_each("ptxas-12.9", &[50, 61, 75, 80]);
}

#[test]
fn every_kernel_compiles_with_ptxas_13_0() {
    compile_for_each("ptxas-13.0", &[90, 100, 120]);
}

#[test]
#[ignore = "CI does not fetch these"]
fn every_kernel_compiles_with_the_jits_of_drivers_575_and_590() {
    compile_for_each("jit-575", &[50, 90]);
    compile_for_each("jit-590", &[75, 90, 120]);
}

#[test]
fn a_dense_add_takes_at_most_12_instructions_an_element_on_sm_90() {
    let (backend, device) = tripod_repository::DryRun::open(Default::default());
    let [a, b] = [0; 2].map(|_| tripod_tensor::Tensor::zeros(&device, [1 << 20]).unwrap());
    a.add(b).unwrap().to_vec::<f32>().unwrap();
    let program = backend.take_loaded()[0].program().unwrap();
    let text = ptx::write(&program, ptx::Target::new(90).unwrap()).text;
    let Some(listing) = Compiler::find("ptxas-13.0").and_then(|it| it.listing(90, &text)) else {
        return;
    };
    // The kernel has no loop, and only padding follows its last exit.
    let (code, _) = listing.rsplit_once("EXIT").unwrap();
    let instructions = code
        .lines()
        .filter(|line| line.trim_start().starts_with("/*"))
        .count();
    println!("{instructions} instructions for 4 elements");
    assert_eq!(
        ["LDG.E.128", "STG.E.128", "FADD"].map(|it| code.matches(it).count()),
        [2, 1, 4],
        "{code}"
    );
    assert!(instructions <= 4 * 12, "{code}");
}
