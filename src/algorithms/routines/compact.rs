//! Compaction in one pass.

use crate::algorithms::compact::Params;
use crate::algorithms::elements::{Kind, Operation};
use crate::{Result, host};

const BLOCK: usize = 256;

pub fn compact(context: &host::Context<'_>, kind: Kind, _: Operation) -> Result<()> {
    let params = context.value::<Params>("params")?;
    let (flags, values) = (context.input("flags")?, context.input::<u32>("values")?);
    let output = &mut context.output::<u32>("output")?[..params.capacity as usize];
    // The sign of a float's zero does not count.
    let mask = u32::MAX >> u32::from(kind == Kind::Float);
    let (mut count, mut indexes) = (0, [0; BLOCK]);
    for (flags, start) in flags.chunks(BLOCK).zip((0u32..).step_by(BLOCK)) {
        if flags.iter().fold(0, |any, flag: &u32| any | flag) & mask == 0 {
            continue;
        }
        // Every index is written, and kept only if its flag is set, so there is no branch to mispredict.
        let mut found = 0;
        for (flag, index) in flags.iter().zip(start..) {
            indexes[found % BLOCK] = index;
            found += usize::from(flag & mask != 0);
        }
        let room = output.get_mut(count..).unwrap_or_default();
        let places = room.iter_mut().zip(&indexes[..found]);
        match params.has_values {
            0 => places.for_each(|(place, &index)| *place = index),
            _ => places.for_each(|(place, &index)| *place = values[index as usize]),
        }
        count += found;
    }
    context.output("count")?.fill(count as u32);
    Ok(())
}
