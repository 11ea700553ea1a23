//! Subgroups of other sizes, and the whole text of the findings about subgroups.

use tripod::{Error, Kernel, Result};

/// One workgroup runs `body`, which starts on line 6 and may write 256 results.
fn run(device: &str, invocations: u32, body: &str) -> Result<Vec<u32>> {
    let kernel = Kernel::from_wgsl(format!(
        "enable subgroups, wgpu_cooperative_matrix;
        @group(0) @binding(0) var<storage, read_write> out: array<u32>;
        var<workgroup> tile: array<u32, 256>; var<workgroup> matrices: array<f32, 64>;
        @compute @workgroup_size({invocations}) fn main(@builtin(local_invocation_index) i: u32,
            @builtin(subgroup_size) size: u32, @builtin(subgroup_invocation_id) lane: u32) {{ out[i] = 0;\n{body}\n}}"
    ))?;
    let stream = tripod::open(device)?.stream()?;
    let mut out = stream.device().alloc::<u32>(256)?;
    stream.launch(kernel.call().bind("out", &mut out).groups(1))?;
    stream.download(&out)
}

#[test]
fn the_name_sets_the_size() {
    let device = tripod::open("CPU:check: subgroup=8 :finite").unwrap();
    assert_eq!(device.name(), "cpu:check:finite:subgroup=8");
    assert!(device.info().description.ends_with(", with subgroups of 8"));
    let error = run(device.name(), 1, "out[i] = u32(1 / f32(i));").unwrap_err();
    assert!(
        error.to_string().contains("an infinity was made"),
        "{error}"
    );

    for size in ["2", "12", "256", "", "-8", "eight", "99999999999999999999"] {
        assert_eq!(
            tripod::open(&format!("cpu:check:subgroup={size}"))
                .unwrap_err()
                .to_string(),
            format!(
                "cpu:check:subgroup={size} is unavailable: the subgroup size must be 4, 8, 16, 32, 64 or 128, not `{size}`"
            )
        );
    }
    for name in [
        "cpu:subgroup=8",
        "cpu:check:",
        "cpu:check:subgroups=8",
        "cpu:check:subgroup=8:subgroup=4",
    ] {
        let error = tripod::open(name).unwrap_err();
        assert!(matches!(error, Error::UnknownDevice { .. }), "{error}");
        assert!(
            error.to_string().contains("cpu:check:subgroup=N"),
            "{error}"
        );
    }
}

/// 200 invocations leave a partial subgroup at the sizes from 16 up.
#[test]
fn every_lane_of_every_size_takes_part() {
    type Reference = fn(u32, &[u32]) -> u32;
    // A reference gets the invocation, and those of its subgroup.
    #[rustfmt::skip]
    let table: [(&str, Reference); 7] = [
        ("out[i] = subgroupAdd(i);", |_, all| all.iter().sum()),
        ("out[i] = u32(subgroupExclusiveAdd(u64(i)));", |i, all| (all[0]..i).sum()),
        ("out[i] = dot(countOneBits(subgroupBallot(i % 3 == 0)), vec4(1u, 100, 10000, 1000000));", |_, all| {
            all.iter().filter(|&it| it % 3 == 0).map(|it| 100u32.pow((it - all[0]) / 32)).sum()
        }),
        ("out[i] = u32(subgroupAny(i == 101)) + 2 * u32(subgroupAll(i != 101));", |_, all| 2 - u32::from(all.contains(&101))),
        ("if i >= 70 { out[i] = subgroupBroadcastFirst(i); }", |i, all| if i >= 70 { all[0].max(70) } else { 0 }),
        ("out[i] = select(0, subgroupShuffleUp(i, 3u), lane >= 3);", |i, all| if i >= all[0] + 3 { i - 3 } else { 0 }),
        ("tile[i] = i; subgroupBarrier(); out[i] = tile[i - lane];", |_, all| all[0]),
    ];
    let invocations = Vec::from_iter(0..200);
    for size in [4, 8, 16, 32, 64, 128] {
        for (body, reference) in table {
            let got = run(&format!("cpu:check:subgroup={size}"), 200, body).unwrap();
            let subgroups = invocations.chunks(size);
            let wanted = subgroups.flat_map(|all| all.iter().map(move |&i| reference(i, all)));
            assert_eq!(got[..200], Vec::from_iter(wanted), "{body} at {size}");
        }
    }
}

#[test]
fn a_kernel_that_assumes_32_lanes_shows_at_8() {
    let sum = "out[i] = subgroupAdd(1u);";
    assert_eq!(run("cpu:check", 64, sum).unwrap()[0], 32);
    assert_eq!(run("cpu:check:subgroup=8", 64, sum).unwrap()[0], 8);

    let reduction = "var sum = i;
for (var d = 16u; d > 0; d /= 2) { sum += subgroupShuffleDown(sum, d); }
if i == 0 { out[0] = sum; }";
    assert_eq!(run("cpu:check", 32, reduction).unwrap()[0], 496);
    let wanted = "\
cpu:check:subgroup=8 found a bug in kernel `main`: a value from a lane that is out of range is used
 --> kernel.wgsl:8:13
  |
8 | if i == 0 { out[0] = sum; }
  |             ^^^^^^^^^^^^ invocation [0, 0, 0] of workgroup [0, 0, 0] stores it here
 --> kernel.wgsl:7:43
  |
7 | for (var d = 16u; d > 0; d /= 2) { sum += subgroupShuffleDown(sum, d); }
  |                                           ^^^^^^^^^^^^^^^^^^^ invocation [7, 0, 0] of workgroup [0, 0, 0] reads a lane out of range here
  = the value is indeterminate, so discard it with `if` or `select`; a whole subgroup has 8 lanes here";
    assert_eq!(
        run("cpu:check:subgroup=8", 32, reduction)
            .unwrap_err()
            .to_string(),
        wanted
    );

    let exchange = "tile[i] = i;\nsubgroupBarrier();\nout[i] = tile[i ^ 16];";
    assert_eq!(run("cpu:check", 32, exchange).unwrap()[0], 16);
    let wanted = "\
cpu:check:subgroup=8 found a bug in kernel `main`: data race on `tile` at byte 64
 --> kernel.wgsl:8:10
  |
8 | out[i] = tile[i ^ 16];
  |          ^^^^^^^^^^^^ invocation [0, 0, 0] of workgroup [0, 0, 0] reads here
 --> kernel.wgsl:6:1
  |
6 | tile[i] = i;
  | ^^^^^^^^^^^ invocation [16, 0, 0] of workgroup [0, 0, 0] writes here
  = put `workgroupBarrier()` between them, or use atomics
  = `subgroupBarrier()` orders only one subgroup of 8, and these are in subgroups 0 and 2";
    assert_eq!(
        run("cpu:check:subgroup=8", 32, exchange)
            .unwrap_err()
            .to_string(),
        wanted
    );
}

#[test]
fn a_finding_tells_a_lane_that_is_missing_from_one_that_is_elsewhere() {
    for (body, lane, read) in [
        (
            "out[i] = subgroupShuffleXor(i, 8u);",
            "does not exist",
            "[32, 0, 0] of workgroup [0, 0, 0] reads lane 8 of 8 here",
        ),
        (
            "if i != 37 { out[i] = quadSwapX(i); }",
            "is not active",
            "[36, 0, 0] of workgroup [0, 0, 0] reads lane 5 here",
        ),
    ] {
        let error = run("cpu:check", 40, body).unwrap_err().to_string();
        assert!(error.contains(lane) && error.contains(read), "{error}");
    }
}

#[test]
fn a_barrier_for_part_of_a_subgroup_orders_those_that_reach_it() {
    let early = "if i >= 50 { return; } tile[i] = i; subgroupBarrier(); out[i] = tile[i ^ 1];";
    let tail = "tile[i] = 1; subgroupBarrier();
        for (var d = size / 2; d > 0; d /= 2) { if lane < d { tile[i] += tile[i + d]; subgroupBarrier(); } }
        if lane == 0 { out[i] = tile[i]; }";
    for size in [4, 32, 128] {
        let device = format!("cpu:check:subgroup={size}");
        assert_eq!(run(&device, 64, early).unwrap()[48..51], [49, 48, 0]);
        assert_eq!(run(&device, 256, tail).unwrap()[128], size);
    }
}

#[test]
fn cooperative_matrices_keep_subgroups_of_32() {
    let body =
        "coopStore(coop_mat8x8<f32, C>(), &matrices[0]); out[i] = 100 * size + subgroupAdd(1u);";
    for device in ["cpu:check:subgroup=8", "cpu:check:subgroup=128"] {
        assert_eq!(run(device, 32, body).unwrap()[31], 3232);
    }
}

#[test]
fn other_devices_get_nothing_for_wide_subgroups_or_checks() {
    let body = "@group(0) @binding(0) var<storage, read_write> out: array<u32>;
        @compute @workgroup_size(64) fn main(@builtin(local_invocation_index) i: u32) {
            out[i] = subgroupShuffleUp(subgroupBroadcastFirst(i), 1u) + u32(subgroupAny(i == 3));
        }";
    let ir = Kernel::from_wgsl(body)
        .unwrap()
        .program()
        .unwrap()
        .to_string();
    assert_eq!(ir.matches("subgroup_ballot").count(), 2, "{ir}");
    assert_eq!(ir.matches("select").count(), 1, "{ir}");
    assert!(!ir.contains("size\n") && !ir.contains("watched"), "{ir}");
}
