//! Runs the machine code that NVIDIA's compilers make of the forms that they are known to get wrong.

use tripod::Kernel;
use tripod_compiler::ptx::{self, Slot, Target};

use crate::nvidia::Compiler;
use crate::sass::Code;

const FORMS: &str = include_str!("../../../conformance/kernels/arithmetic/miscompiled.wgsl");
const OPERANDS: [i32; 8] = [0, 2, 7, -9, 32, 63, i32::MAX, i32::MIN];

/// Each form, alone in a kernel that replaces the first of each pair of words with its result.
fn kernels() -> Vec<Kernel> {
    let (functions, _) = FORMS.split_once("fn apply").unwrap();
    let names = functions
        .split("\nfn ")
        .skip(1)
        .filter_map(|it| it.split_once('('));
    let kernel = |(name, _)| {
        Kernel::from_wgsl(format!(
            "{functions}
            @group(0) @binding(0) var<storage, read_write> pairs: array<vec2i, 64>;
            @compute @workgroup_size(64) fn run_{name}(@builtin(local_invocation_index) at: u32) {{
                pairs[at].x = {name}(pairs[at].x, pairs[at].y);
            }}"
        ))
    };
    names.map(kernel).map(Result::unwrap).collect()
}

/// The forms whose machine code differs from the CPU, with `edit` applied to their PTX.
fn wrong_forms(tool: &str, sm: u32, edit: fn(String) -> String) -> Option<Vec<String>> {
    let compiler = Compiler::find(tool)?;
    let (kernels, mut module) = (kernels(), String::new());
    assert!(kernels.len() > 10);
    for kernel in &kernels {
        let written = ptx::write(&kernel.program().unwrap(), Target::new(sm).unwrap());
        assert!(matches!(
            written.parameters.slots[..],
            [(0, Slot::Buffer { at: 0, .. })]
        ));
        let (header, rest) = written.text.split_once("\n\n").unwrap();
        module += &format!("{}\n{rest}", if module.is_empty() { header } else { "" });
    }
    let listing = compiler.listing(sm, &edit(module))?;
    let codes = Code::parse_all(&listing);

    let pairs = OPERANDS.iter().flat_map(|&a| OPERANDS.map(|b| [a, b]));
    let input = Vec::from_iter(pairs.flatten());
    let stream = tripod::open("cpu").unwrap().stream().unwrap();
    let is_wrong = |kernel: &&Kernel| {
        let mut pairs = stream.upload(&input).unwrap();
        stream
            .launch(kernel.call().bind("pairs", &mut pairs).groups(1))
            .unwrap();
        let expected = stream.download(&pairs.cast::<u32>().unwrap()).unwrap();
        let mut memory = Vec::from_iter(input.iter().map(|it| it.cast_unsigned()));
        // The buffer's address is zero, and so is the rest of the parameters.
        let code = &codes[&*format!("wgsl_{}", kernel.name())];
        (0..64).for_each(|id| code.run(id, &[0; 1024], &mut memory));
        memory != expected
    };
    Some(
        kernels
            .iter()
            .filter(is_wrong)
            .map(|it| it.name().to_owned())
            .collect(),
    )
}

fn show_the_zero(ptx: String) -> String {
    let shown = ptx
        .lines()
        .map(|line| match line.contains("[arguments+12]") {
            true => {
                line.replace("ld.param", "mov")
                    .replace("[arguments+12]", "0")
                    + "\n"
            }
            false => format!("{line}\n"),
        });
    shown.collect()
}

fn check(tool: &str, targets: &[u32]) {
    for &sm in targets {
        if let Some(wrong) = wrong_forms(tool, sm, |ptx| ptx) {
            assert!(wrong.is_empty(), "{tool} miscompiles {wrong:?} for sm_{sm}");
        }
    }
    // Once the compiler can see through the workaround, its fault shows.
    if let Some(wrong) = wrong_forms(tool, 90, show_the_zero) {
        println!("without the workaround, {tool} miscompiles {wrong:?}");
        assert!(wrong.iter().any(|it| it == "run_max_of_abs"));
    }
}

#[test]
fn ptxas_13_0_gets_them_right() {
    check("ptxas-13.0", &[90, 100, 120]);
}

#[test]
#[ignore = "CI does not fetch these"]
fn the_jits_of_drivers_575_and_590_get_them_right() {
    check("jit-575", &[90]);
    check("jit-590", &[90, 100, 120]);
}
