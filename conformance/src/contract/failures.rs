//! Running out of memory, losing the device, and failures that are found late.

use tripod::{Error, Result};

use super::proxy::{Method, Proxy};
use super::{kernels, named, stir};
use crate::case::Group;
use crate::check::{Check, ensure, refused, same};
use crate::rig::Rig;

pub(super) fn add(group: &mut Group) {
    named!(group.plain: huge_buffers_are_refused, out_of_memory_releases_the_pool, out_of_memory_is_an_error,
        failed_writes_leave_zeros, late_failures_surface, lost_devices_keep_their_first_error);
}

fn is_usable(rig: &Rig) -> Check {
    let mut state = rig.device.alloc(9)?;
    stir(rig, &mut state, [4])?;
    same(&rig.stream.download(&state)?, &[4; 9])
}

fn out_of_memory(rig: &Rig) -> Error {
    Error::OutOfMemory {
        device: rig.device.name().to_owned(),
        bytes: 400,
        reason: "it is full".to_owned(),
    }
}

fn failure(rig: &Rig) -> Error {
    Error::Backend {
        device: rig.device.name().to_owned(),
        reason: "a kernel faulted".to_owned(),
    }
}

fn huge_buffers_are_refused(rig: &Rig) -> Check {
    let (name, limit) = (rig.device.name(), rig.device.info().limits.buffer_bytes);
    let message = format!(
        "{name} cannot allocate {} bytes: that is more memory than its limit `buffer_bytes` of {limit}",
        u64::MAX
    );
    refused(rig.device.alloc::<[u32; 1 << 30]>(usize::MAX), &message)?;
    // Where the limit allows a pebibyte, it is the backend that must refuse.
    let outcome = rig.device.alloc::<[u8; 1 << 25]>(1 << 25);
    ensure!(
        matches!(outcome, Err(Error::OutOfMemory { .. })),
        "asking for a pebibyte gave {outcome:?}"
    );
    is_usable(rig)
}

fn out_of_memory_releases_the_pool(rig: &Rig) -> Check {
    let (proxy, rig) = Proxy::of(rig)?;
    rig.device.alloc::<u32>(5000)?;
    proxy.fail(Method::Alloc, &out_of_memory(&rig));
    same(
        &rig.stream.download(&rig.stream.upload(&[3u32; 100])?)?,
        &[3; 100],
    )?;
    let pooled = rig.device.memory_stats().pooled_bytes;
    ensure!(
        pooled == 400,
        "the pool holds {pooled} bytes, not just the 400 of the second try"
    );
    Ok(())
}

fn out_of_memory_is_an_error(rig: &Rig) -> Check {
    let (proxy, rig) = Proxy::of(rig)?;
    (0..2).for_each(|_| proxy.fail(Method::Alloc, &out_of_memory(&rig)));
    refused(
        rig.device.alloc::<u32>(100),
        &format!(
            "{} cannot allocate 400 bytes: it is full",
            rig.device.name()
        ),
    )?;
    is_usable(&rig)
}

/// New memory is not zeroed for a write that covers it, but that write may never happen.
fn failed_writes_leave_zeros(rig: &Rig) -> Check {
    let (proxy, rig) = Proxy::of(rig)?;
    rig.stream.upload(&[u32::MAX; 9])?;
    let mut buffer = rig.device.alloc::<u32>(9)?;
    proxy.fail(Method::Write, &failure(&rig));
    same(
        &[rig.stream.write(&mut buffer, &[1; 9])],
        &[Err(failure(&rig))],
    )?;
    same(&rig.stream.download(&buffer)?, &[0; 9])
}

fn late_failures_surface(rig: &Rig) -> Check {
    let (proxy, rig) = Proxy::of(rig)?;
    let (Rig { device, stream, .. }, full) = (&rig, rig.device.alloc::<u32>(9)?);
    let calls: [(Method, &dyn Fn() -> Result<()>); 4] = [
        (Method::Synchronize, &|| stream.synchronize()),
        (Method::Synchronize, &|| {
            stream.download(full.slice(..0)?).map(drop)
        }),
        (Method::Read, &|| stream.download(&full).map(drop)),
        (Method::SynchronizeEvent, &|| stream.record()?.synchronize()),
    ];
    for (method, synchronise) in calls {
        proxy.fail(method, &failure(&rig));
        stir(&rig, &mut device.alloc(9)?, [1])?;
        refused(
            synchronise(),
            &format!("{} failed: a kernel faulted", device.name()),
        )?;
    }
    is_usable(&rig)
}

fn lost_devices_keep_their_first_error(rig: &Rig) -> Check {
    let (proxy, rig) = Proxy::of(rig)?;
    let Rig { device, stream, .. } = &rig;
    let (other, event) = (device.stream()?, stream.record()?);
    let (mut buffer, source) = (device.alloc::<u32>(9)?, device.alloc::<u32>(9)?);
    let lost = |reason: &str| Error::DeviceLost {
        device: device.name().to_owned(),
        reason: reason.to_owned(),
    };
    proxy.fail(Method::Synchronize, &lost("it was unplugged"));
    proxy.fail(Method::Synchronize, &lost("a later error"));
    let outcomes = [
        stream.synchronize(),
        other.synchronize(),
        device.stream().map(drop),
        device.alloc::<u32>(9).map(drop),
        device.load(kernels::stir::kernel()).map(drop),
        stream.launch(kernels::stir(&mut buffer, 1).groups(1)),
        stream.write(&mut buffer, &[0; 9]),
        stream.fill(&mut buffer, 0),
        stream.copy(&source, &mut buffer),
        stream.download(&buffer).map(drop),
        stream.record().map(drop),
        stream.wait(&event),
        event.is_done().map(drop),
        event.synchronize(),
        event.elapsed_since(&event).map(drop),
    ];
    let message = format!("{} was lost: it was unplugged", device.name());
    outcomes
        .into_iter()
        .try_for_each(|outcome| refused(outcome, &message))
}
