//! The types that `kernels!` writes, held to what a device reads and writes.

use std::fmt::Debug;

use tripod::half::f16;
use tripod::{F64, Kernel, RuntimeSized, RuntimeSizedBuffer, Wgsl};

use crate::case::Group;
use crate::check::{Check, ensure, refused, same};
use crate::rig::Rig;

tripod::kernels! {
    mod types = "kernels/typed/types.wgsl";
    mod motion = ["kernels/typed/types.wgsl", "kernels/typed/motion.wgsl"] {
        use super::types::*;
    };

    mod aligned = "kernels/typed/list.wgsl" { alias Head = u32; alias Item = vec3f; struct List; };
    mod padded = "kernels/typed/list.wgsl" { alias Head = vec4f; alias Item = array<u32, 3>; struct List; };
    mod short = "kernels/typed/list.wgsl" { alias Head = vec4f; alias Item = f32; struct List; };
    mod packed = "kernels/typed/packed.wgsl" { struct Packed; };
    mod halves = "kernels/typed/halves.wgsl" { struct Halves; struct Odd; };

    mod constants = "kernels/typed/constants.wgsl" { const *; };
    mod names = "kernels/typed/names.wgsl";
    mod renderer = "kernels/typed/renderer.wgsl";
}

// Another invocation. `Particle` brings `Motion` with it.
tripod::kernels! {
    mod search = ["kernels/typed/types.wgsl", "kernels/typed/search.wgsl"] {
        use crate::typed::motion::{Found, Particle};
    };
}

use types::{Found, Particle};

pub(crate) fn add(group: &mut Group) {
    group.kernel("modules_share_structs", modules_share_structs);
    group.kernel("lists_have_their_offsets_and_lengths", lists);
    group.kernel(
        "a_length_that_cannot_be_bound_is_refused",
        unbindable_length,
    );
    group.kernel("a_header_of_64_bits_is_packed", packed_header);
    group.kernel("lists_of_halves", lists_of_halves);
    group.plain("each_part_of_a_list_is_a_view", parts_are_views);
    group.kernel("constants_are_exact", constants_are_exact);
    group.kernel("arguments_by_name", arguments_by_name);
    group.kernel("a_count_is_a_grid", a_count_is_a_grid);
    group.kernel("an_immediate_by_name", an_immediate_by_name);
    group.kernel("a_kernel_runs_beside_textures", runs_beside_textures);
}

fn particle(id: u32, time: f32) -> Particle {
    let speed = id as f32;
    let motion = search::Motion::new([1.0, time * speed, 3.0], [0.0, speed, 0.0]);
    Particle::new(motion, (id % 13) as f32, id)
}

fn modules_share_structs(rig: &Rig) -> Check {
    let stream = &rig.stream;
    let mut particles = rig.input(&Vec::from_iter((0..100).map(|id| particle(id, 0.0))))?;
    let mut found = RuntimeSizedBuffer::<Found>::alloc(&rig.device, 100)?;
    stream.write(found.header_mut()?, &[Found::new(30, 0)])?;

    rig.over(
        motion::drift(motion::Step::new(0.5, 100), &mut particles),
        100,
    )?;
    rig.over(search::heavy(&particles, &mut found), 100)?;
    // A launch cannot borrow its grid from a buffer that it writes.
    let mut count = rig.device.alloc(1)?;
    stream.copy(found.member(|it| &it.count)?, &mut count)?;
    let grow = rig.route(motion::grow::Args { found: &mut found }.call())?;
    stream.launch(grow.groups_indirect(&count, 100))?;

    let count = stream.download(&count)?[0];
    let mut got = stream.download(found.items()?.slice(..count as usize)?)?;
    got.sort_by_key(|it| it.id);
    let mut wanted = Vec::from_iter((30..100).map(|id| particle(id, 0.5)));
    wanted.retain(|it| it.mass >= types::HEAVY);
    wanted.iter_mut().for_each(|it| it.mass += 1.0);
    same(&got, &wanted)
}

fn holds<T>(rig: &Rig, list: &RuntimeSizedBuffer<T>, header: T, items: &[T::Item]) -> Check
where
    T: RuntimeSized<Item: PartialEq + Debug> + PartialEq + Debug,
{
    same(&rig.stream.download(list.header()?)?, &[header])?;
    same(&rig.stream.download(list.items()?)?, items)
}

fn lists(rig: &Rig) -> Check {
    macro_rules! reverse {
        ($module:ident, $head:expr, $items:expr) => {
            let (header, mut items) = ($module::List::new($head), Vec::from_iter($items));
            let source = RuntimeSizedBuffer::upload(&rig.stream, header, &items)?;
            let mut reversed = RuntimeSizedBuffer::alloc(&rig.device, source.len())?;
            let mut len = rig.output(1)?;
            rig.groups($module::reverse(&source, &mut reversed, &mut len), 1)?;
            rig.expect(&len, [items.len() as u32])?;
            items.reverse();
            holds(rig, &reversed, header, &items)?;
        };
    }
    let head = [1.0, 2.0, 3.0, 4.0];
    for len in [1u8, 2, 37] {
        // The header is padded, and so is each item.
        reverse!(aligned, 7, (0..len).map(|n| [n.into(), 0.5, -1.0, 0.0]));
        // One item alone is smaller than the struct.
        reverse!(padded, head, (0..len).map(|n| [n.into(), 5, 6]));
        reverse!(short, head, (0..len + 3).map(f32::from));
    }
    Ok(())
}

/// Padding the buffer would change `arrayLength`.
fn unbindable_length(rig: &Rig) -> Check {
    for len in [0, 3] {
        let source = RuntimeSizedBuffer::alloc(&rig.device, len)?;
        let (mut reversed, mut out) = (RuntimeSizedBuffer::alloc(&rig.device, 4)?, rig.output(1)?);
        rig.groups(short::reverse(&source, &mut reversed, &mut out), 0)?;
        let call = rig.route(short::reverse(&source, &mut reversed, &mut out))?;
        let (device, bytes) = (rig.device.name(), 16 + 4 * len);
        refused(
            rig.stream.launch(call.groups(1)),
            &format!(
                "binding `source` of kernel `reverse` on {device} is too short: List needs 32 bytes, and has {bytes}"
            ),
        )?;
    }
    Ok(())
}

fn packed_header(rig: &Rig) -> Check {
    let items = [u32::MAX, 20, 300];
    let mut list =
        RuntimeSizedBuffer::upload(&rig.stream, packed::Packed::new(1 << 40, 0), &items)?;
    rig.groups(packed::add_up(&mut list), 1)?;
    holds(
        rig,
        &list,
        packed::Packed::new((1 << 40) + (1 << 32) + 319, 3),
        &items,
    )
}

fn lists_of_halves(rig: &Rig) -> Check {
    let [a, b] = [[1.0, 2.0, 3.0, 0.0], [4.0, 5.0, 6.0, 0.0]].map(|it| it.map(f16::from_f32));
    let vectors = RuntimeSizedBuffer::upload(&rig.stream, halves::Halves::new(), &[a, b])?;
    let mut odd = RuntimeSizedBuffer::upload(&rig.stream, halves::Odd::default(), &a[..3])?;
    rig.groups(halves::lengths(&vectors, &mut odd), 1)?;
    same(&rig.stream.download(vectors.items()?)?, &[a, b])?;
    let wanted = [3.0, 7.0, 2.0, 3.0].map(f16::from_f32);
    same(&rig.stream.download(odd.bytes().cast()?)?, &wanted)
}

fn parts_are_views(rig: &Rig) -> Check {
    let (stream, items) = (&rig.stream, [1, 2, 3].map(|id| particle(id, 1.0)));
    let first = RuntimeSizedBuffer::upload(stream, Found::new(5, 6), &items)?;
    let mut second = RuntimeSizedBuffer::<Found>::alloc(&rig.device, 3)?;
    holds(rig, &second, Found::default(), &[Particle::default(); 3])?;
    stream.copy(first.bytes(), second.bytes_mut())?;
    stream.fill(second.member_mut(|it| &it.count)?, 9)?;
    stream.copy(first.items()?.slice(2..)?, second.items_mut()?.slice(..1)?)?;
    holds(
        rig,
        &second,
        Found::new(5, 9),
        &[items[2], items[1], items[2]],
    )?;

    let (device, header) = (rig.device.name(), std::any::type_name::<Found>());
    refused(
        first.member(|_| &0u32),
        &format!("cannot slice a buffer on {device}: the header of {header} has no such bytes"),
    )?;
    let huge = RuntimeSizedBuffer::<Found>::alloc(&rig.device, usize::MAX / 8);
    ensure!(huge.is_err(), "a size that overflows gave {huge:?}");
    Ok(())
}

fn constants_are_exact(rig: &Rig) -> Check {
    use constants::*;

    let floats = (HALF, THIRD, DOUBLE, NEGATIVE_ZERO.to_bits());
    same(
        &[floats],
        &[(f16::from_f64(0.1), 1.0f32 / 3.0, F64(0.1), 1u32 << 31)],
    )?;
    same(
        &[(SHORT, INT, LONG)],
        &[(i16::MIN, i32::MIN, -(1i64 << 53) - 1)],
    )?;
    same(&[(UNSIGNED_SHORT, UNSIGNED_LONG)], &[(u16::MAX, u64::MAX)])?;
    same(&[WORD, SAME, ZERO], &[u32::MAX, u32::MAX, 0])?;
    same(&ORIGIN, &[0i32; 3])?;
    same(&[(YES, FLAGS)], &[(true, [true, false])])?;
    same(
        &[(COUNT, GRAVITY, MASK, HUGE)],
        &[(64i32, 9.8f32, u32::MAX, F64(1e300))],
    )?;
    same(&[(DOWN, JOINED)], &[([0.0, -9.8f32, 0.0], [7i32, 7, 8, 9])])?;

    same(
        &[(BIG, BIGS, FAR)],
        &[(5_000_000_001i64, [1, -5_000_000_001i64], 3e9f32)],
    )?;

    let mut numbers = rig.output(1)?;
    rig.groups(store(&mut numbers), 1)?;
    rig.expect(&numbers, [Numbers::new(DOWN, THIRD, JOINED, COUNT, MASK)])
}

fn arguments_by_name(rig: &Rig) -> Check {
    let (plus, minus) = (
        &rig.input(&[10.0, 20.0, 30.0])?,
        &rig.input(&[1.0, 2.0, 3.0])?,
    );
    let mut out = rig.input(&[0.5; 3])?;
    let args = names::subtract::Args {
        out: &mut out,
        minus,
        plus,
        n: 2,
        scale: 2.0,
    };
    rig.over(args.call(), 3)?;
    rig.expect(&out, [18.0, 36.0, 0.5])
}

/// The count is the second word of its buffer, and the first is a uniform.
fn a_count_is_a_grid(rig: &Rig) -> Check {
    let (plus, minus) = (&rig.input(&[5.0; 200])?, &rig.input(&[1.0; 200])?);
    for (n, count, done) in [(200, 65, 128), (70, 65, 70), (200, 0, 0)] {
        let found = RuntimeSizedBuffer::upload(&rig.stream, Found::new(n, count), &[])?;
        let (n, count) = (
            found.member(|it| &it.least_id)?,
            found.member(|it| &it.count)?,
        );
        let mut out = rig.input(&[0.5; 200])?;
        let args = names::subtract::Args {
            scale: 2.0,
            n,
            plus,
            minus,
            out: &mut out,
        };
        rig.stream
            .launch(rig.route(args.call())?.over_indirect(count, 200))?;
        rig.expect(&out, (0..200).map(|at| if at < done { 8.0 } else { 0.5 }))?;
    }
    Ok(())
}

fn an_immediate_by_name(rig: &Rig) -> Check {
    rig.require_immediate::<f32>()?;
    let mut out = rig.input(&[0.5])?;
    rig.groups(
        names::offset::Args {
            shift: 4.0,
            out: &mut out,
        }
        .call(),
        1,
    )?;
    rig.expect(&out, [4.5])
}

fn runs_beside_textures(rig: &Rig) -> Check {
    let mut heights = rig.input(&[10; 4])?;
    rig.groups(renderer::raise(&mut heights), 1)?;
    rig.expect(&heights, 10..14)?;

    let blur = Wgsl::from(renderer::raise::kernel())
        .entry("blur")
        .set("RADIUS", 1);
    let wanted = "\
a texture is not supported
 --> kernels/typed/renderer.wgsl:4:23
  |
4 | @group(0) @binding(0) var picture: texture_2d<f32>;
  |                       ^^^^^^^^^^^^^^^^^^^^^^^^^^^^^
  = kernels work on buffers: use `var<storage>`";
    refused(Kernel::from_wgsl(blur), wanted)
}
