//! Kernels that the CPU compiles at run time: how they run, and the memory that holds their code.

use tripod::{Device, Execution, InstructionSet, Kernel, Options};

const SUBGROUP: &str = "
    @group(0) @binding(0) var<storage, read_write> x: array<u32>;
    @compute @workgroup_size(10, 7)
    fn main(@builtin(local_invocation_index) i: u32, @builtin(subgroup_size) size: u32) {
        x[i] = 1000u * size + subgroupAdd(1u);
    }";

/// One for each instruction set that has a JIT.
fn devices_with(threads: usize) -> Vec<Device> {
    let has_jit =
        |&set: &InstructionSet| set != InstructionSet::Baseline || cfg!(target_arch = "aarch64");
    let sets = InstructionSet::available().into_iter().filter(has_jit);
    let open = |set| {
        Options::new()
            .instruction_set(set)
            .threads(threads)
            .open("cpu")
            .unwrap()
    };
    sets.map(open).collect()
}

fn devices() -> Vec<Device> {
    devices_with(3)
}

fn run(device: &Device, kernel: &Kernel, x: &[u32], groups: usize) -> Vec<u32> {
    let stream = device.stream().unwrap();
    let mut x = stream.upload(x).unwrap();
    stream
        .launch(kernel.call().bind("x", &mut x).groups(groups))
        .unwrap();
    stream.download(&x).unwrap()
}

#[test]
fn a_run_time_kernel_is_native_and_has_subgroups_of_32() {
    let kernel = Kernel::from_wgsl(SUBGROUP).unwrap();
    for device in devices() {
        assert_eq!(device.load(&kernel).unwrap(), Execution::Native);
        assert_eq!(
            run(&device, &kernel, &[0; 70], 1),
            [&[32_032; 64][..], &[32_006; 6]].concat()
        );
    }
}

#[test]
fn the_interpreter_can_be_chosen() {
    let kernel = Kernel::from_wgsl(SUBGROUP).unwrap();
    for (device, reason) in [
        (
            tripod::open("cpu:interpreter"),
            "the device is `cpu:interpreter`",
        ),
        (
            Options::new().jit(false).open("cpu"),
            "the JIT is turned off",
        ),
    ] {
        let device = device.unwrap();
        assert_eq!(
            device.load(&kernel).unwrap(),
            Execution::Interpreted(reason.to_owned())
        );
        assert_eq!(run(&device, &kernel, &[0; 70], 1)[63..65], [32_032, 32_006]);
    }
}

/// Every index comes from words that all the threads keep changing, and most are out of range.
/// `scripts/full-check valgrind` also sees a stray read.
#[test]
fn a_racing_kernel_stays_inside_its_buffer() {
    const GUARD: u32 = 0x5a5a_5a5a;
    let source = "
        @group(0) @binding(0) var<storage, read_write> x: array<T>;
        var<workgroup> tile: array<T, 40>;
        @compute @workgroup_size(48)
        fn main(@builtin(local_invocation_index) lane: u32, @builtin(workgroup_id) group: vec3u) {
            var own: array<T, 11>;
            for (var k = 0u; k < (lane & 7u) + 3u; k++) {
                let all = dot(vec4u(WIDEN(x[group.x % 50u])), vec4u(1u)) % 300u - 40u;
                let each = dot(vec4u(WIDEN(x[lane + k])), vec4u(k)) % 300u - 40u;
                if each < arrayLength(&x) { x[each] += T(group.x); }
                own[each % 16u] = x[all] + x[all + lane] + x[each] + x[each + 1u] + tile[all + lane];
                tile[each % 64u] = x[all + 2u * lane] + x[all + 5u * lane] + own[all % 16u];
                x[all + lane] = tile[lane] + T(k * 77u);
                x[all + 2u * lane] = own[k];
                x[all + 2u * lane + 1u] = T(each * 2654435761u);
                x[each - 1u] = tile[each];
            }
        }";
    for (ty, widen) in [
        ("u32", "v"),
        ("vec2u", "v.xyxy"),
        ("vec3u", "v.xyzz"),
        ("vec4u", "v"),
    ] {
        let text = format!(
            "{source} alias T = {ty}; fn WIDEN(v: T) -> vec4u {{ return vec4u({widen}); }}"
        );
        let kernel = Kernel::from_wgsl(text).unwrap();
        for device in devices() {
            assert_eq!(device.load(&kernel).unwrap(), Execution::Native);
            let stream = device.stream().unwrap();
            let mut x = stream.upload(&[GUARD; 64 + 212 + 64]).unwrap();
            stream
                .launch(
                    kernel
                        .call()
                        .bind("x", x.slice_mut(64..276).unwrap())
                        .groups(600),
                )
                .unwrap();
            let x = stream.download(&x).unwrap();
            assert!(
                x[..64].iter().chain(&x[276..]).all(|&it| it == GUARD),
                "{ty} on {device}"
            );
            assert!(x[64..276].iter().filter(|&&it| it != GUARD).count() > 100);
        }
    }
}

#[test]
fn an_atomic_that_no_invocation_reaches_needs_no_memory() {
    let source = "
        @group(0) @binding(0) var<storage, read_write> x: array<atomic<u32>>;
        @compute @workgroup_size(8) fn main(@builtin(local_invocation_index) i: u32) {
            if i >= 8u { atomicAdd(&x[i % 2u], 1u); }
        }";
    for device in devices() {
        assert_eq!(
            run(&device, &Kernel::from_wgsl(source).unwrap(), &[3, 4], 2),
            [3, 4]
        );
    }
}

/// Two invocations race for `x[0]`, which shows whether their workgroups ran as one.
#[test]
fn narrow_workgroups_are_merged_and_keep_their_ids() {
    let source = "
        @group(0) @binding(0) var<storage, read_write> x: array<u32>;
        @compute @workgroup_size(SIZE)
        fn main(@builtin(global_invocation_id) id: vec3u, @builtin(workgroup_id) group: vec3u,
                @builtin(local_invocation_id) local: vec3u, @builtin(local_invocation_index) lane: u32,
                @builtin(num_workgroups) count: vec3u) {
            let size = count * vec3u(SIZE);
            var hash = dot(group, vec3u(1, 100, 10000)) ^ (dot(local, vec3u(1, 20, 400)) << 16u) ^ (lane << 24u);
            for (var k = 0u; k < count.y * 9u; k++) { hash = hash * 33u + k; }
            x[1u + (id.z * size.y + id.y) * size.x + id.x] = hash;
            if group.x < 2u && all(id.yz == vec2u(1u - group.x, 0u)) && local.x == 0u { x[0] = group.x; }
        }";
    let interpreter = tripod::open("cpu:interpreter").unwrap();
    for size in ["8, 4, 1", "16, 2, 2", "1, 2, 1", "6, 3, 1"] {
        let kernel = Kernel::from_wgsl(source.replace("SIZE", size)).unwrap();
        let run = |device: &Device, width: usize| {
            let stream = device.stream().unwrap();
            let mut x = stream.upload(&vec![7u32; 1 + 64 * width * 6]).unwrap();
            let launch = kernel.call().bind("x", &mut x).groups([width, 3, 2]);
            stream.launch(launch).unwrap();
            stream.download(&x).unwrap()
        };
        for device in devices() {
            for width in [3, 64, 203] {
                let same = run(&device, width)[1..] == run(&interpreter, width)[1..];
                assert!(same, "{width} of {size} on {device}");
            }
        }
        for device in devices_with(1) {
            assert_eq!(run(&device, 64)[0], 0, "{size} on {device}");
        }
    }
}

/// More values are live than any target has registers, and a call must keep them all.
#[test]
fn spilled_values_and_a_huge_angle_agree_with_the_interpreter() {
    let each = |line: &dyn Fn(u32) -> String| String::from_iter((0..70).map(line));
    let source = format!(
        "@group(0) @binding(0) var<storage, read_write> x: array<u32>;
         @compute @workgroup_size(64) fn main(@builtin(local_invocation_index) i: u32) {{
             {} var sum = 0u;
             for (var k = 0u; k < x[i] % 5u + 1u; k++) {{
                 sum += bitcast<u32>(sin(f32(sum % 9u + 1u) * 1e6)); {}
             }}
             x[100u + i] = sum;
         }}",
        each(&|n| format!(
            "var v{n} = x[i] * {n}u; let s{n} = x[{n}] + 1u; let b{n} = v{n} % 7u < 3u;"
        )),
        each(&|n| format!(
            "v{n} = v{n} * s{n} + v{}; sum ^= select(s{n}, v{n}, b{n});",
            (n + 1) % 70
        )),
    );
    let (kernel, x) = (Kernel::from_wgsl(source).unwrap(), Vec::from_iter(3..167));
    let wanted = run(&tripod::open("cpu:interpreter").unwrap(), &kernel, &x, 1);
    for device in devices() {
        assert_eq!(device.load(&kernel).unwrap(), Execution::Native);
        assert_eq!(run(&device, &kernel, &x, 1), wanted, "{device}");
    }
}

#[cfg(target_os = "linux")]
mod pages {
    use std::process::Command;

    use super::*;

    /// Runs a test again in a process of its own, and gives its standard error. In there it gives nothing.
    fn in_own_process(test: &str) -> Option<String> {
        const INSIDE: &str = "TRIPOD_TEST_INSIDE";
        std::env::var_os(INSIDE).is_none().then(|| {
            let mut command = Command::new(std::env::current_exe().unwrap());
            let output = command
                .args([test, "--nocapture"])
                .env(INSIDE, "1")
                .output()
                .unwrap();
            let [out, errors] =
                [output.stdout, output.stderr].map(|it| String::from_utf8(it).unwrap());
            assert!(out.contains("ok. 1 passed"), "{out}{errors}");
            errors
        })
    }

    /// The permissions of each executable mapping that has no file.
    fn anonymous_code() -> Vec<String> {
        let maps = std::fs::read_to_string("/proc/self/maps").unwrap();
        let lines = maps.lines().map(|it| Vec::from_iter(it.split_whitespace()));
        lines
            .filter(|it| it.len() == 5 && it[1].contains('x'))
            .map(|it| it[1].to_owned())
            .collect()
    }

    #[test]
    fn code_is_never_writable_and_is_freed_with_its_kernel() {
        if in_own_process("code_is_never_writable").is_some() {
            return;
        }
        let (device, kernel) = (&devices()[0], Kernel::from_wgsl(SUBGROUP).unwrap());
        let clone = kernel.clone();
        run(device, &kernel, &[0; 70], 1);
        drop(kernel);
        assert_eq!(anonymous_code(), ["r-xp"]);
        drop(clone);
        assert_eq!(anonymous_code(), [""; 0]);
    }

    /// As systemd's `MemoryDenyWriteExecute` does: `mprotect` fails if it asks for execution.
    #[expect(unsafe_code, reason = "there is no safe way to install a filter")]
    fn refuse_executable_memory() {
        use libc::{BPF_ABS, BPF_JEQ, BPF_JMP, BPF_JSET, BPF_LD, BPF_RET, BPF_W};
        let step = |code: u32, k: u32, skip| libc::sock_filter {
            code: code as u16,
            jt: 0,
            jf: skip,
            k,
        };
        let mut steps = [
            step(BPF_LD | BPF_W | BPF_ABS, 0, 0),
            step(BPF_JMP | BPF_JEQ, libc::SYS_mprotect as u32, 3),
            step(BPF_LD | BPF_W | BPF_ABS, 32, 0),
            step(BPF_JMP | BPF_JSET, libc::PROT_EXEC as u32, 1),
            step(BPF_RET, libc::SECCOMP_RET_ERRNO | libc::EPERM as u32, 0),
            step(BPF_RET, libc::SECCOMP_RET_ALLOW, 0),
        ];
        let filter = libc::sock_fprog {
            len: steps.len() as u16,
            filter: steps.as_mut_ptr(),
        };
        // SAFETY: the kernel copies the filter, which only makes one call fail.
        unsafe {
            assert_eq!(
                libc::prctl(libc::PR_SET_NO_NEW_PRIVS, 1usize, 0usize, 0usize, 0usize),
                0
            );
            assert_eq!(
                libc::prctl(
                    libc::PR_SET_SECCOMP,
                    libc::SECCOMP_MODE_FILTER as usize,
                    &raw const filter
                ),
                0
            );
        }
    }

    fn assert_interprets_with_one_warning(test: &str, reason: &str, open: impl Fn() -> Device) {
        if let Some(errors) = in_own_process(test) {
            let warning = format!(
                "tripod: some kernels are interpreted on the CPU, and so are slow, because {reason}\n"
            );
            return assert_eq!(errors, warning);
        }
        for device in [open(), open()] {
            let kernel = Kernel::from_wgsl(SUBGROUP).unwrap();
            assert_eq!(
                device.load(&kernel).unwrap(),
                Execution::Interpreted(reason.to_owned())
            );
            assert_eq!(run(&device, &kernel, &[0; 70], 1)[69], 32_006);
        }
    }

    #[test]
    fn without_executable_memory_the_interpreter_runs() {
        let reason = "the system refused executable memory: Operation not permitted (os error 1)";
        assert_interprets_with_one_warning("without_executable_memory", reason, || {
            refuse_executable_memory();
            tripod::open("cpu").unwrap()
        });
    }

    #[cfg(target_arch = "x86_64")]
    #[test]
    fn with_only_sse2_the_interpreter_runs() {
        let open = || tripod::open("cpu:baseline").unwrap();
        assert_interprets_with_one_warning("with_only_sse2", "the JIT needs AVX2 or NEON", open);
    }
}
